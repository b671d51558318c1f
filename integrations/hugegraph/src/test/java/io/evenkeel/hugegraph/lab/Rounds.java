package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toSet;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Report;
import java.time.Duration;
import java.util.List;
import java.util.Set;

/** What one server has answered is on the other at once, and an index that is made under writes misses none. */
final class Rounds {
    private Rounds() {}

    static void run(int rounds) {
        Cluster cluster = new Cluster(new Hstore(1, true), "rounds", 0).start(true);
        Rest a = cluster.a.rest;
        Rest b = cluster.b.rest;
        int stale = 0;
        for (int round = 0; round < rounds; round++) {
            String name = "round" + round;
            a.makeKey(name, "TEXT");
            stale += b.names("propertykeys").contains(name) ? 0 : 1;
            a.makeLabel(name, "warm");
            stale += b.labels().contains(name) ? 0 : 1;
            a.append(name, name);
            stale += Api.refusal(() -> b.addVertex(name, name, name, "x")).isEmpty() ? 0 : 1;
        }
        Report.check(stale == 0, "%d rounds of two adds and an append: %d stale answers", rounds, stale);

        stale = 0;
        for (int round = 0; round < rounds; round++) {
            String name = "run" + round;
            a.makeLabel(name, "warm");
            stale += b.labels().contains(name) ? 0 : 1;
        }
        Report.check(stale == 0, "a run of %d adds: %d stale lists", rounds, stale);

        for (int round = 0; round < 5; round++) {
            String name = "busy" + round;
            a.makeLabel(name, "warm");
            List<Writer> writers =
                    List.of(new Writer(cluster.a, name, Duration.ZERO), new Writer(cluster.b, name, Duration.ZERO));
            writers.forEach(writer -> writer.awaitMore(200));
            a.awaitTask(a.makeIndex(name, name, "warm"));
            writers.forEach(writer -> writer.awaitMore(50));
            writers.forEach(Writer::stop);
            Set<String> missing =
                    writers.stream().flatMap(writer -> writer.written.stream()).collect(toSet());
            int written = missing.size();
            a.find(name, "warm", "x").forEach(missing::remove);
            int refused =
                    writers.stream().mapToInt(writer -> writer.refusals.size()).sum();
            Report.check(
                    missing.isEmpty() && refused == 0,
                    "an index made under %d writes misses %d; %d refused",
                    written,
                    missing.size(),
                    refused);
        }
    }
}
