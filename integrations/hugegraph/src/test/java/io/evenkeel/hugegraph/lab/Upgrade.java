package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toSet;

import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Under load, a cluster gets the jar one server at a time, and then loses it again. */
final class Upgrade {
    private final Hstore hstore = new Hstore(1, true);
    private final Cluster cluster = new Cluster(hstore, "upgrade", 0).start(false);
    private final Truth truth = new Truth(hstore, cluster.graph);
    private final List<Long> legacyEvents = Truth.watchLegacyEvents(hstore);
    private final Rest a = cluster.a.rest;
    private int names;

    private Upgrade() {}

    static void run() {
        new Upgrade().goUpAndDown();
    }

    private void goUpAndDown() {
        a.makeLabel("load", "warm");
        List<Writer> writers = cluster.both().stream()
                .map(server -> new Writer(server, "load", Duration.ofMillis(20)))
                .collect(toList());
        restart(cluster.b, true, writers);
        checkMixed(cluster.a, cluster.b);
        restart(cluster.a, true, writers);
        a.awaitTask(a.makeIndex("load", "load", "warm"));
        Report.check(
                cluster.both().stream().allMatch(truth::isEqualTo),
                "with the jar on both, an index is built, and both equal PD");
        cluster.b.child.stop();
        cluster.b.launch(true, "-Devenkeel.enabled=false");
        cluster.b.awaitGremlin();
        Report.check(
                cluster.b.meter(cluster.graph, "hits").isEmpty()
                        && !cluster.evenkeel("nodes").contains(cluster.b.id),
                "the switch turns the plugin off");
        restart(cluster.b, false, writers);
        checkMixed(cluster.b, cluster.a);
        restart(cluster.a, false, writers);
        Report.check(truth.isEqualTo(cluster.a), "without the jar again, a server reads the same schema");
        writers.forEach(Writer::stop);

        Set<String> missing =
                writers.stream().flatMap(writer -> writer.written.stream()).collect(toSet());
        int written = missing.size();
        a.find("load", "warm", "x").forEach(missing::remove);
        Report.check(
                missing.isEmpty(), "of %d vertices written throughout, the index misses %d", written, missing.size());
        List<String> refusals =
                writers.stream().flatMap(writer -> writer.refusals.stream()).collect(toList());
        Report.check(
                refusals.stream().noneMatch(why -> why.contains("Nothing was written")),
                "the plugin refused no write; HugeGraph refused %d as it started or stopped",
                refusals.size());
    }

    private void checkMixed(Server without, Server with) {
        with.rest.markOf("warm");
        without.rest.makeLabel("label" + names++, "warm");
        without.rest.mark("warm", names);
        double took = Wait.until("the change to be found", () -> truth.isEqualTo(with));
        Report.check(took <= 7, "a server with the jar finds the changes of one without in %.1f s", took);

        legacyEvents.clear();
        long start = System.nanoTime();
        IntStream.range(0, 100).forEach(number -> with.rest.makeKey("key" + names++, "TEXT"));
        long end = System.nanoTime();
        Wait.until("an event after the last add", () -> legacyEvents.stream().anyMatch(at -> at - end > -100_000_000));
        double seconds = Wait.secondsSince(start);
        Report.check(
                legacyEvents.size() <= 2 * seconds,
                "100 adds send %d legacy events in %.1f s",
                legacyEvents.size(),
                seconds);
    }

    private void restart(Server server, boolean hasJar, List<Writer> writers) {
        server.child.stop();
        server.start(hasJar);
        writers.forEach(writer -> writer.awaitMore(50));
    }
}
