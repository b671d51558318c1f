package io.evenkeel.phoenix.lab;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** What users do beyond the five faults, with every client healthy. The tables have Phoenix's default cache frequency. */
final class Cases {
    private static final String COLUMNS = " (k INTEGER PRIMARY KEY, v INTEGER, w INTEGER)";

    private final Client a;
    private final Client b;

    Cases(Client a, Client b) {
        this.a = a;
        this.b = b;
    }

    void run() {
        Lab.together(List.of(
                this::views,
                this::tenants,
                this::names,
                this::alteredIndex,
                this::openTransaction,
                this::tableMadeAgainUnderWriter,
                this::plainClient,
                this::indexDroppedUnderWriter,
                this::failedBatch,
                this::pool,
                this::sqlline,
                this::badSettings));
        noCalls();
        overtakenFill();
    }

    private void views() {
        Session maker = a.ours()
                .run(
                        "CREATE TABLE BASE" + COLUMNS,
                        "CREATE VIEW MIDDLE AS SELECT * FROM BASE",
                        "CREATE VIEW LEAF AS SELECT * FROM MIDDLE");
        Session other = b.ours().run("UPSERT INTO LEAF VALUES (1, 2, 3)", "SELECT * FROM LEAF");
        maker.run("ALTER TABLE BASE DROP COLUMN w");
        expect(other.rows("SELECT * FROM LEAF"), "a view of a view follows its table", "1 2");
        maker.run("CREATE INDEX MIDDLE_I ON MIDDLE (v)");
        other.run("UPSERT INTO LEAF VALUES (4, 5)");
        expect(
                other.rows("SELECT \"0:V\" FROM MIDDLE_I"),
                "a write through a view keeps the index that it has just inherited",
                "2",
                "5");
        maker.run("DROP TABLE BASE CASCADE");
        expectRefusal(other.refusal("SELECT * FROM LEAF"), "a view goes with its table", "Table undefined");
    }

    private void tenants() {
        a.ours()
                .run("CREATE TABLE SHARED (t VARCHAR NOT NULL, k INTEGER NOT NULL, v INTEGER"
                        + " CONSTRAINT pk PRIMARY KEY (t, k)) MULTI_TENANT=true");
        List<Session> others = new ArrayList<>();
        for (String tenant : List.of("acme", "zeta/é")) {
            a.ours(";TenantId=" + tenant).run("CREATE VIEW MINE (x INTEGER) AS SELECT * FROM SHARED");
            others.add(b.ours(";TenantId=" + tenant).run("UPSERT INTO MINE VALUES (1, 2, 3)", "SELECT * FROM MINE"));
        }
        a.ours(";TenantId=zeta/é").run("ALTER VIEW MINE DROP COLUMN x");
        expect(others.get(1).rows("SELECT * FROM MINE"), "a tenant's view is followed", "1 2");
        expect(others.get(0).rows("SELECT * FROM MINE"), "another tenant's view of that name is its own", "1 2 3");
        a.ours().run("ALTER TABLE SHARED DROP COLUMN v");
        expect(others.get(0).rows("SELECT * FROM MINE"), "a tenant's view follows the shared table", "1 3");
    }

    private void names() {
        String table = "\"my\".\"Odd-name\"";
        Session maker = a.ours().run("CREATE TABLE " + table + COLUMNS, "CREATE TABLE SALES.ORDERS" + COLUMNS);
        Session other =
                b.ours().run("UPSERT INTO " + table + " VALUES (1, 2, 3)", "UPSERT INTO SALES.ORDERS VALUES (1, 2, 3)");
        maker.call("prepared", Map.of("sql", "/* tidy */ alter table " + table + " drop column w"));
        expect(other.rows("SELECT * FROM " + table), "quoted names, in prepared DDL on an unwrapped connection", "1 2");
        a.ours(";schema=SALES")
                .call(
                        "batch",
                        Map.of(
                                "sql",
                                List.of("UPSERT INTO orders VALUES (4, 5, 6)", "ALTER TABLE orders DROP COLUMN v")));
        expect(other.rows("SELECT * FROM SALES.ORDERS"), "the connection's schema, in a batch", "1 3", "4 6");
    }

    private void alteredIndex() {
        Session maker = a.ours().run("CREATE TABLE ALTERED" + COLUMNS, IndexKind.COVERED.makeIndex("ALTERED"));
        Session other = b.ours().run("UPSERT INTO ALTERED VALUES (1, 2, 3)");
        Supplier<Boolean> usesIndex = () -> other.rows("EXPLAIN SELECT w FROM ALTERED WHERE v = 2")
                .toString()
                .contains("ALTERED_I");
        List<Boolean> uses = new ArrayList<>(List.of(usesIndex.get()));
        int key = 1;
        for (String form : List.of("UNUSABLE", "USABLE", "DISABLE", "REBUILD")) {
            maker.run("ALTER INDEX ALTERED_I ON ALTERED " + form);
            uses.add(usesIndex.get());
            other.run("UPSERT INTO ALTERED VALUES (" + ++key + ", 2, 3)");
        }
        long differences = IndexKind.differences(maker, "ALTERED");
        maker.run("DROP INDEX ALTERED_I ON ALTERED");
        uses.add(usesIndex.get());
        Report.check(
                uses.equals(List.of(true, false, true, false, true, false)) && differences == 0,
                "the other client follows each form of ALTER INDEX, and DROP INDEX: %s",
                uses);
    }

    private void openTransaction() {
        Session maker = a.ours().run("CREATE TABLE BUSY" + COLUMNS, "CREATE TABLE IDLE" + COLUMNS);
        Session other = b.ours().begin();
        other.call("prepared", Map.of("sql", "UPSERT INTO BUSY VALUES (?, 2, 3)", "values", List.of(1, 2)));
        maker.run("ALTER TABLE IDLE DROP COLUMN w", "CREATE TABLE IF NOT EXISTS BUSY" + COLUMNS);
        expectRefusal(
                Api.refusal(
                        () -> maker.call("execute", Map.of("sql", IndexKind.COVERED.makeIndex("BUSY"), "timeout", 5))),
                "an open transaction holds up only its own table's DDL, which says so",
                "was not built",
                "phoenix/tables//BUSY/",
                "make it again");
        CompletableFuture<Session> rebuild =
                Wait.aside(() -> maker.run("DROP INDEX BUSY_I ON BUSY", IndexKind.COVERED.makeIndex("BUSY")));
        Optional<String> refusal = other.commit();
        rebuild.join();
        Report.check(
                refusal.isEmpty()
                        && IndexKind.differences(maker, "BUSY") == 0
                        && maker.rows("SELECT * FROM BUSY").size() == 2,
                "its rows are in the index afterwards");
        for (String ending : List.of("rollback", "close")) {
            other.run("DELETE FROM IDLE WHERE k = 1").call(ending, Map.of());
            Report.check(
                    maker.refusal("ALTER TABLE IDLE SET GUIDE_POSTS_WIDTH = 100")
                            .isEmpty(),
                    "%s lets DDL go on",
                    ending);
        }
    }

    private void tableMadeAgainUnderWriter() {
        Session plain = a.plain().run("CREATE TABLE SWAPPED" + COLUMNS);
        Session other = b.ours().begin().run("UPSERT INTO SWAPPED (k, v, w) VALUES (1, 2, 3)");
        plain.run(
                "DROP TABLE SWAPPED",
                "CREATE TABLE SWAPPED (k INTEGER PRIMARY KEY, w INTEGER, v INTEGER)",
                "UPSERT INTO SWAPPED (k, v, w) VALUES (7, 8, 9)");
        Session reader = b.ours();
        Wait.until("the new table", () -> reader.rows("SELECT v FROM SWAPPED").equals(List.of("8")));
        expectRefusal(other.commit(), "rows for a table that has been made again are refused", "made again");
    }

    private void plainClient() {
        Session plain = a.plain().run("CREATE TABLE OUTSIDE" + COLUMNS, "UPSERT INTO OUTSIDE VALUES (1, 2, 3)");
        Session other = b.ours().run("SELECT * FROM OUTSIDE");
        plain.run(IndexKind.COVERED.makeIndex("OUTSIDE"));
        Callable<Boolean> usesIndex = () -> other.rows("EXPLAIN SELECT w FROM OUTSIDE WHERE v = 2")
                .toString()
                .contains("OUTSIDE_I");
        Wait.until("a plain client's index", usesIndex);
        plain.run("ALTER INDEX OUTSIDE_I ON OUTSIDE UNUSABLE");
        Wait.until("a plain client's ALTER INDEX", () -> !usesIndex.call());
        plain.run("DROP TABLE OUTSIDE");
        double seconds = Wait.until(
                "a plain client's drop",
                () -> other.refusal("SELECT * FROM OUTSIDE").orElse("").contains("Table undefined"));
        Report.say("a plain client's changes are found, the last after %.1f s", seconds);
    }

    private void indexDroppedUnderWriter() {
        Session maker = a.ours().run("CREATE TABLE SHED" + COLUMNS, IndexKind.COVERED.makeIndex("SHED"));
        Session writer = b.ours();
        Wait.until(
                "writes",
                () -> writer.call("write", Map.of("table", "SHED", "immutable", false))
                                .asLong()
                        > 5);
        maker.run("DROP INDEX SHED_I ON SHED");
        expect(Api.texts(writer.call("stop", Map.of())), "no write fails while its table's index is dropped");
    }

    private void failedBatch() {
        Session maker = a.ours().run("CREATE TABLE HALF" + COLUMNS, IndexKind.COVERED.makeIndex("HALF"));
        Session other = b.ours();
        List<String> batch = List.of("UPSERT INTO HALF VALUES (1, 2, 3)", "UPSERT INTO HALF VALUES (2, 'text', 3)");
        expectRefusal(
                Api.refusal(() -> other.call("batch", Map.of("sql", batch))),
                "a batch fails as Phoenix's does",
                "Type mismatch");
        maker.run("ALTER TABLE HALF ADD x INTEGER");
        expect(maker.rows("SELECT k FROM HALF"), "and with auto-commit on, it leaves no pin and no row unsent", "1");
        other.begin().run("UPSERT INTO HALF VALUES (3, 4, 5)");
        maker.run("CREATE INDEX IF NOT EXISTS HALF_I ON HALF (v)");
        Report.check(other.commit().isEmpty(), "making an index that is there waits for no transaction");
    }

    private void pool() {
        Session maker = a.ours().run("CREATE TABLE POOLED" + COLUMNS);
        Session pooled = new Session(
                b.api, b.api.send("POST", "/pooled", Map.of("url", Client.OURS)).asInt());
        pooled.call("prepared", Map.of("sql", "UPSERT INTO POOLED VALUES (1, 2, 3)"));
        pooled.begin().run("UPSERT INTO POOLED VALUES (4, 5, 6)").call("close", Map.of());
        maker.run("ALTER TABLE POOLED DROP COLUMN w");
        expect(
                b.ours().rows("SELECT * FROM POOLED"),
                "HikariCP: a connection that goes back to the pool holds no pin",
                "1 2");
    }

    private void sqlline() {
        Session other = b.ours().run("CREATE TABLE TYPED" + COLUMNS, "UPSERT INTO TYPED VALUES (1, 2, 3)");
        Child.write(
                Child.HOME.resolve("sqlline/script.sql"),
                "ALTER TABLE TYPED DROP COLUMN w;",
                "UPSERT INTO TYPED VALUES (4, 5);",
                "!tables");
        Child sqlline = Client.jvm(
                "sqlline",
                true,
                "sqlline.SqlLine",
                "-u",
                Client.OURS + ";evenkeel.name=sqlline",
                "-n",
                "none",
                "-p",
                "none",
                "--isolation=TRANSACTION_READ_COMMITTED",
                "--maxWidth=200",
                "--run=script.sql");
        Report.check(
                sqlline.process.onExit().join().exitValue() == 0
                        && sqlline.log().contains("SEQUENCE"),
                "sqlline runs a script");
        expect(other.rows("SELECT * FROM TYPED"), "and the other client follows it", "1 2", "4 5");
        Report.check(
                !Child.output(Child.ENGINE, "nodes", "--store", "zookeeper://localhost")
                        .contains("sqlline"),
                "and it leaves the cluster as it ends");
    }

    private void badSettings() {
        Map<String, String> malformed = Map.of("url", "jdbc:evenkeel:phoenix+zk:localhost:-1;evenkeel.token=hush");
        expectRefusal(
                Api.refusal(() -> b.api.send("POST", "/open", malformed)).filter(text -> !text.contains("hush")),
                "Phoenix's own refusal of a URL repeats none of our settings",
                "jdbc:phoenix+zk");
        Map.of(
                        ";evenkeel.leas=5",
                        "choose among",
                        ";evenkeel.namespace=b;evenkeel.lease=soon",
                        "whole seconds",
                        ";evenkeel.store=nosuch://user:hush@host",
                        "Evenkeel cannot start",
                        "|other",
                        "one cluster")
                .forEach((more, remedy) -> expectRefusal(
                        Api.refusal(() -> b.ours(more)).filter(text -> !text.contains("hush")),
                        "a faulty URL is refused: " + remedy,
                        remedy));
    }

    private void noCalls() {
        a.ours()
                .run(
                        "CREATE TABLE CALM" + COLUMNS,
                        IndexKind.COVERED.makeIndex("CALM"),
                        "CREATE VIEW CALM_V AS SELECT * FROM CALM");
        ToLongFunction<Session> calls = session -> {
            long before = b.callsForMetadata();
            for (int key = 0; key < 20; key++) {
                session.run(
                        "UPSERT INTO CALM VALUES (" + key + ", 2, 3)",
                        "SELECT w FROM CALM WHERE v = 2",
                        "SELECT w FROM CALM_V WHERE v = 2",
                        "DELETE FROM CALM WHERE k = " + key);
            }
            return b.callsForMetadata() - before;
        };
        long plain = calls.applyAsLong(b.plain());
        Session ours = b.ours();
        // The look at the catalog reports the DDL above once more.
        Wait.until("statements with no call for metadata", () -> calls.applyAsLong(ours) == 0);
        Report.check(plain >= 80, "80 statements make no call for metadata, and %d on Phoenix's driver", plain);
    }

    private void overtakenFill() {
        // With no look at the catalog to heal it.
        String apart = ";evenkeel.namespace=fill;evenkeel.look_interval=3600";
        Session maker = a.ours(apart).run("CREATE TABLE RACED" + COLUMNS, "UPSERT INTO RACED VALUES (1, 2, 3)");
        Session other = b.ours(apart);
        // Phoenix reads the clock before the call, and again once it has the answer.
        CompletableFuture<Session> slow = b.holdInside(
                List.of("ConnectionQueryServicesImpl.metaDataCoprocessorExec"),
                1,
                () -> other.run("SELECT * FROM RACED"));
        maker.run("ALTER TABLE RACED DROP COLUMN w");
        b.letGo();
        slow.join();
        expect(
                b.ours(apart).rows("SELECT * FROM RACED"),
                "a definition that was overtaken on its way is not kept",
                "1 2");
    }

    static void expect(List<String> rows, String what, String... wanted) {
        boolean holds = rows.equals(List.of(wanted));
        Report.check(holds, "%s%s", what, holds ? "" : ": " + rows);
    }

    static void expectRefusal(Optional<String> refusal, String what, String... parts) {
        boolean holds = refusal.filter(text -> Stream.of(parts).allMatch(text::contains))
                .isPresent();
        Report.check(holds, "%s%s", what, holds ? "" : ": " + refusal.orElse("it was not refused"));
    }
}
