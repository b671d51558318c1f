package io.evenkeel.gravitino.lab;

import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What users and operators do beyond the faults. */
final class Cases {
    private final Pair pair;
    private final Http a;
    private final Http b;

    Cases(Pair pair) {
        this.pair = pair;
        a = pair.a.api;
        b = pair.b.api;
    }

    void run() {
        versions();
        writesCatchUp();
        children();
        catalogs();
        python();
        restore();
        untracked();
        Report.check(!pair.b.child.log().contains(Database.PASSWORD), "no password is in the log");
        pair.kill();
    }

    private void versions() {
        Lake lake = new Lake(a, "versions");
        long stale = IntStream.range(0, 120)
                .filter(round -> {
                    String kind = Lake.KINDS.get(round % Lake.KINDS.size());
                    lake.markOn(b, kind);
                    return !lake.markOn(b.atLeast(lake.mark(kind, "v" + round).version()), kind)
                            .equals("v" + round);
                })
                .count();
        Report.check(stale == 0, "%d of 120 reads that brought a write's version were stale", stale);
        Report.check(b.atLeast("no such").get(lake.path("tag")).status == 400, "a faulty version is refused");
    }

    private void writesCatchUp() {
        Lake lake = known("writes");
        lake.drop("schema");
        boolean isMade = lake.make(b, "schema", lake.name, "new").status == 200;
        lake.disable("metalake");
        Report.check(
                isMade && lake.make(b, "tag", "more", "new").status == 409,
                "a write decides on the other's write of a moment ago");
    }

    private void children() {
        for (String parent : List.of("metalake", "catalog")) {
            Lake lake = known("parent_" + parent);
            Http after = b.atLeast(lake.rename(parent).version());
            Report.check(
                    lake.markOn(after, "model").equals("gone")
                            && lake.markOn(a, "model").equals("gone"),
                    "a renamed %s takes its children along",
                    parent);
        }
        Lake lake = known("linked");
        String version = lake.path("model") + "/versions/0";
        Http linked = b.atLeast(a.send("POST", lake.path("model") + "/versions", "{'uri':'first','aliases':['best']}")
                .ok()
                .version());
        boolean isCounted =
                linked.get(lake.path("model")).text("latestVersion").equals("1") && b.get(version).status == 200;
        Http marked = b.atLeast(Lake.mark(a, "version", version, "new").version());
        Report.check(
                isCounted && marked.get(version).text("mark").equals("new"),
                "a model follows its versions, and a version its changes");

        a.send("POST", lake.attached(), "{'tagsToAdd':['linked']}").ok();
        String objects = lake.path("tag") + "/objects";
        b.atLeast("latest").get(objects).ok();
        Report.check(
                b.atLeast(lake.rename("catalog").version())
                        .get(objects)
                        .text("fullName")
                        .equals("linked_renamed"),
                "a tag's list of objects follows their names");
    }

    private void catalogs() {
        Lake lake = known("closing");
        BooleanSupplier isClosed = () -> pair.b.child.log().contains("Closing catalog closing.closing");
        Http after = b.atLeast(lake.mark("metalake", "new").version());
        boolean isKept = lake.markOn(after, "catalog").equals("old") && !isClosed.getAsBoolean();
        pair.database.run("UPDATE catalog_meta SET catalog_comment = 'by SQL' WHERE catalog_name = 'closing'");
        Wait.until(
                "the catalog's new comment",
                () -> b.get(lake.path("catalog")).text("comment").equals("by SQL"));
        Wait.until("the old catalog to close", isClosed::getAsBoolean);
        Report.check(isKept, "a catalog is closed when it changes, by plain SQL too, and not when its metalake does");
    }

    private void python() {
        String said = Child.output(
                System.getProperty("lab.python"),
                "integrations/gravitino/tests/official_client.py",
                pair.a.url,
                pair.b.url);
        Report.check(said.strip().endsWith("agreed"), "the official Python client works unchanged");
    }

    private void restore() {
        Lake lake = known("restored");
        Path dump = Child.HOME.resolve("dump.sql");
        pair.database.dump(dump);
        String lost = lake.mark("tag", "lost").version();
        Wait.until("the key to be hot", () -> lake.markOn(b, "tag").equals("lost") && pair.b.caches(lake.path("tag")));
        AtomicBoolean isDone = new AtomicBoolean();
        CompletableFuture<Long> reads = Wait.aside(() -> Stream.generate(() -> b.get(lake.path("tag")))
                .takeWhile(unused -> !isDone.get())
                .count());
        pair.database.restore(dump);
        double seconds = Wait.until(
                "the restored tag",
                () -> lake.markOn(b, "tag").equals("old")
                        && lake.markOn(a, "tag").equals("old"));
        isDone.set(true);
        Report.check(
                seconds < Server.LEASE,
                "a key that was read %d times meanwhile heals %.1f s after a restore",
                reads.join(),
                seconds);
        Wait.until("the cache to be on again", () -> pair.b.caches(lake.path("tag")));
        Report.check(
                b.atLeast(lost).get(lake.path("tag")).status == 409, "a version that the restore discarded is refused");
        Report.check(
                lake.markOn(b.atLeast(lake.mark("tag", "new").version()), "tag").equals("new"),
                "and later writes are followed");
    }

    private void untracked() {
        Lake lake = known("untracked");
        Child.output(Child.ENGINE, "untrack", "tag_meta", "--store", pair.database.storeUrl());
        Wait.until("the log to say why", () -> pair.b.child.log().contains("tag_meta is not tracked"));
        lake.mark("tag", "new");
        Report.check(
                lake.markOn(b, "tag").equals("new") && !pair.b.caches(lake.path("tag")),
                "without tracking it caches nothing, and says why");
        Child.output(
                Child.ENGINE,
                "track",
                "--file",
                "integrations/gravitino/src/main/resources/io/evenkeel/gravitino/tracking.toml",
                "--store",
                pair.database.storeUrl());
        Wait.until("the cache to be on again", () -> pair.b.caches(lake.path("tag")));
        Report.check(lake.markOn(b, "tag").equals("new"), "`track --file` turns it on again, with no restart");
    }

    private Lake known(String name) {
        Lake lake = new Lake(a, name);
        Lake.KINDS.forEach(kind -> b.atLeast("latest").get(lake.path(kind)).ok());
        return lake;
    }
}
