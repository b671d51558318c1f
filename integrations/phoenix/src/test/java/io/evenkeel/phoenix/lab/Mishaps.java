package io.evenkeel.phoenix.lab;

import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Clients that freeze, die or lose their store, each at a chosen moment. */
final class Mishaps {
    private static final IndexKind KIND = IndexKind.COVERED;

    private final Client a;
    private final Client b;

    Mishaps(Client a, Client b) {
        this.a = a;
        this.b = b;
    }

    void run() {
        Lab.together(List.of(this::outOfStep, () -> {
            Stream.of("EARLY", "KILLED").forEach(table -> a.ours().run(KIND.makeTable(table)));
            Stream.of(IndexKind.values()).forEach(kind -> a.ours().run(kind.makeTable("LATE_" + kind)));
        }));
        frozenWriters();
        killedInDdl();
    }

    private void outOfStep() {
        Child server = serve();
        String apart = ";evenkeel.store=http://127.0.0.1:7420";
        Session plain = a.plain()
                .run(KIND.makeTable("CUT"))
                .run(KIND.makeIndex("CUT"), "CREATE VIEW CUT_V AS SELECT * FROM CUT");
        Session other = b.ours(apart).run("UPSERT INTO CUT VALUES (1, 2, 3)", "SELECT * FROM CUT_V");
        server.kill();
        Wait.until("writes to be refused", () -> other.refusal("UPSERT INTO CUT VALUES (1, 2, 3)")
                .orElse("")
                .contains("Nothing was written"));
        Cases.expect(
                other.rows("SELECT w FROM CUT_V WHERE v = 2"),
                "out of step, writes are refused and queries go on",
                "3");
        plain.run("DROP VIEW CUT_V");
        Cases.expectRefusal(other.refusal("SELECT * FROM CUT_V"), "each asks the server", "Table undefined");
        Cases.expectRefusal(other.refusal("DROP TABLE CUT"), "DDL is refused", "Nothing was changed");
        serve();
        Wait.until("writes to be taken again", () -> other.refusal("UPSERT INTO CUT VALUES (4, 5, 6)")
                .isEmpty());
    }

    private static Child serve() {
        Child server = Child.start(
                Child.HOME.resolve("serve"), Map.of(), List.of(Child.ENGINE, "serve", "--lease", Client.LEASE + "s"));
        server.await(
                "to serve",
                () -> new Api("http://127.0.0.1:7420").get("/v1/status").isObject());
        return server;
    }

    private void frozenWriters() {
        Session early = b.ours().begin().run("UPSERT INTO EARLY VALUES (1, 2, 3)");
        Session late = b.ours().begin();
        List<Runnable> indexes = new ArrayList<>(List.of(() -> a.ours().run(KIND.makeIndex("EARLY"))));
        for (IndexKind kind : IndexKind.values()) {
            // The first row is there for the build to find, and for the remedy to keep.
            a.ours().run("UPSERT INTO LATE_" + kind + " VALUES (1, 2, 3)");
            late.run("UPSERT INTO LATE_" + kind + " VALUES (4, 5, 6)");
            indexes.add(() -> a.ours().run(kind.makeIndex("LATE_" + kind)));
        }
        CompletableFuture<Optional<String>> sending = b.holdInside(List.of("MutationState.sendBatch"), 0, late::commit);
        b.child.signalAll("STOP");
        Lab.together(indexes);
        b.child.signalAll("CONT");
        b.letGo();
        Cases.expectRefusal(
                early.commit(), "a client that froze before its commit has it refused", "Run the transaction again");
        Cases.expect(a.ours().rows("SELECT /*+ NO_INDEX */ * FROM EARLY"), "and nothing is written");
        String message = sending.join().orElse("");
        Lab.together(Stream.of(IndexKind.values())
                .<Runnable>map(kind -> () -> {
                    String table = "LATE_" + kind;
                    Session judge = a.ours();
                    long before = IndexKind.differences(judge, table);
                    Stream.of(message.split(";", -1))
                            .filter(part -> part.contains(table + "_I"))
                            .forEach(part -> kind.mend(judge, table, part));
                    Report.check(
                            before == 1 && IndexKind.differences(judge, table) == 0,
                            "one that froze between the check and the send names a remedy that mends the index: %s",
                            kind);
                })
                .collect(toList()));
    }

    /** It is also the client that looks at the catalog. */
    private void killedInDdl() {
        Session other = b.ours().run("UPSERT INTO KILLED VALUES (1, 2, 3)");
        Session maker = a.ours();
        CompletableFuture<Session> unused = a.holdInside(
                List.of("MetaDataClient.dropColumn", "ConnectionQueryServicesImpl.updateData"),
                0,
                () -> maker.run("ALTER TABLE KILLED DROP COLUMN w"));
        a.child.kill();
        double seconds = Wait.until(
                "the column to go", () -> other.rows("SELECT * FROM KILLED").equals(List.of("1 2")));
        Report.check(
                seconds < 2 * Client.LEASE + Client.LOOK_INTERVAL,
                "a client that is killed between its DDL and its touch leaves the other stale for %.1f s, at a lease of %d s",
                seconds,
                Client.LEASE);
    }
}
