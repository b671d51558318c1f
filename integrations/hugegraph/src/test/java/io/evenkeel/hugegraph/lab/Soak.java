package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;

import com.google.common.collect.Iterables;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Labels are made, appended to, filled, indexed and removed without end, so that only a leak can make anything grow. */
final class Soak {
    private static final int SAMPLES = 12;

    private final Hstore hstore = new Hstore(1, true);
    private final Cluster cluster = new Cluster(hstore, "soak", 0).start(true);
    private final Truth truth = new Truth(hstore, cluster.graph);
    private final Map<String, List<Long>> sizes = new LinkedHashMap<>();
    private int rounds;
    private int drifts;

    private Soak() {}

    static void run(Duration length) {
        Soak soak = new Soak();
        long start = System.nanoTime();
        for (int sample = 1; sample <= SAMPLES; sample++) {
            long keys = 0;
            while (Wait.secondsSince(start) < length.toSeconds() * sample / (double) SAMPLES) {
                soak.round();
                keys = Math.max(keys, soak.truth.evenkeelKeys());
            }
            soak.measure(keys);
        }
        Report.check(
                soak.drifts == 0,
                "%d rounds in %d minutes, with %d drifts",
                soak.rounds,
                length.toMinutes(),
                soak.drifts);
        soak.sizes.forEach((what, sizes) -> {
            // The first quarter is for warming up.
            long before = Collections.max(sizes.subList(SAMPLES / 4, SAMPLES / 2));
            long after = Collections.max(sizes.subList(SAMPLES * 3 / 4, SAMPLES));
            Report.check(
                    after <= 1.1 * before,
                    "%s: at most %d in the second quarter, and %d in the last",
                    what,
                    before,
                    after);
        });
    }

    private void round() {
        Rest one = cluster.both().get(rounds % 2).rest;
        Rest other = cluster.both().get(1 - rounds % 2).rest;
        Rest master = cluster.a.rest;
        String name = "round" + rounds++;
        one.makeKey(name, "TEXT");
        other.makeLabel(name, "warm");
        one.append(name, name);
        IntStream.range(0, 10).forEach(number -> other.addVertex(name, name + "-" + number, name, "x"));
        long build = master.makeIndex(name, name, name);
        IntStream.range(10, 20).forEach(number -> cluster.b.gremlin.addVertex(name, name + "-" + number, name, "x"));
        master.awaitTask(build);
        boolean isRight = one.find(name, name, "x").size() == 20
                && cluster.both().stream().allMatch(truth::isEqualTo);
        long removal = master.removeLabel(name);
        master.awaitTask(removal);
        other.removeKey(name);
        drifts += isRight && cluster.both().stream().allMatch(truth::isEqualTo) ? 0 : 1;
        master.deleteTask(build);
        master.deleteTask(removal);
    }

    private void measure(long keys) {
        record("Evenkeel's keys in PD", keys);
        record(
                "Evenkeel's entries",
                cluster.evenkeel("list", "hugegraph/").lines().count());
        for (Server server : cluster.both()) {
            String jcmd = Child.SERVERS.resolve("jdk11/bin/jcmd").toString();
            String classes = Child.output(jcmd, Long.toString(server.child.process.pid()), "GC.class_histogram");
            record(server.id + "'s live heap, KB", number(classes, "Total +\\d+ +(\\d+)") / 1024);
            long engine =
                    server.child.process.children().findFirst().orElseThrow().pid();
            record(
                    server.id + "'s engine, KB",
                    number(Child.output("cat", "/proc/" + engine + "/status"), "RssAnon:\\s+(\\d+)"));
        }
        Report.say(
                "round %d: %s",
                rounds, sizes.values().stream().map(Iterables::getLast).collect(toList()));
    }

    private void record(String what, long size) {
        sizes.computeIfAbsent(what, unused -> new ArrayList<>()).add(size);
    }

    private static long number(String text, String pattern) {
        return Long.parseLong(Pattern.compile(pattern)
                .matcher(text)
                .results()
                .findFirst()
                .orElseThrow()
                .group(1));
    }
}
