package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Two clusters on one PD and store node, one with the jar and one without, which take turns at the same work. */
final class Bench {
    private static final int CLIENTS = 4;
    private static final int WARM_UP_TURNS = 100;
    private static final int TURNS = 201;
    private static final double TURN_SECONDS = 0.2;
    private static final int VERTICES = 1000;

    private final List<Cluster> clusters = new ArrayList<>();
    private final AtomicLong names = new AtomicLong();

    private Bench() {
        Hstore hstore = new Hstore(1, false);
        for (boolean hasJar : List.of(false, true)) {
            Cluster cluster = new Cluster(hstore, hasJar ? "plugged" : "plain", clusters.size());
            cluster.isQuick = false;
            clusters.add(cluster.start(hasJar));
            IntStream.range(0, VERTICES)
                    .forEach(number -> cluster.a.rest.addVertex("warm", "read" + number, "warm", "x"));
        }
    }

    static void run() {
        Bench bench = new Bench();
        bench.compareRates(
                "vertex writes", rest -> rest.addVertex("warm", "v" + bench.names.incrementAndGet(), "warm", "x"));
        bench.compareRates(
                "vertex reads",
                rest -> rest.vertex("read" + ThreadLocalRandom.current().nextInt(VERTICES)));
        double[] seconds = bench.compare(4, 5, bench::makeElements);
        Report.check(
                seconds[2] <= 3,
                "making 500 elements: %.2f s without the jar, %.2f s with it; %.2f times, of at most 3",
                seconds[0],
                seconds[1],
                seconds[2]);
    }

    private void compareRates(String what, Consumer<Rest> request) {
        double[] rates = compare(WARM_UP_TURNS, TURNS, rest -> rate(() -> request.accept(rest)));
        Report.check(
                rates[2] >= 0.95,
                "%s: %.0f/s without the jar, %.0f/s with it; %.2f times, of at least 0.95",
                what,
                rates[0],
                rates[1],
                rates[2]);
    }

    /** The medians without the jar and with it, and of each turn's ratio. The order alternates. */
    private double[] compare(int warmUpTurns, int turns, Function<Rest, Double> measure) {
        List<double[]> results = new ArrayList<>();
        for (int turn = -warmUpTurns; turn < turns; turn++) {
            double[] result = new double[3];
            for (int side : turn % 2 == 0 ? List.of(0, 1) : List.of(1, 0)) {
                result[side] = measure.apply(clusters.get(side).a.rest);
            }
            result[2] = result[1] / result[0];
            if (turn >= 0) {
                results.add(result);
            }
        }
        return IntStream.range(0, 3)
                .mapToDouble(column -> results.stream()
                        .mapToDouble(result -> result[column])
                        .sorted()
                        .toArray()[turns / 2])
                .toArray();
    }

    private static double rate(Runnable request) {
        long start = System.nanoTime();
        LongAdder done = new LongAdder();
        Stream.generate(() -> Wait.aside(() -> {
                    while (Wait.secondsSince(start) < TURN_SECONDS) {
                        request.run();
                        done.increment();
                    }
                    return null;
                }))
                .limit(CLIENTS)
                .collect(toList())
                .forEach(CompletableFuture::join);
        return done.sum() / Wait.secondsSince(start);
    }

    /** One after another: 400 property keys, and 100 labels of four of them. */
    private double makeElements(Rest rest) {
        long start = System.nanoTime();
        for (int label = 0; label < 100; label++) {
            String[] keys = Stream.generate(() -> "key" + names.incrementAndGet())
                    .limit(4)
                    .toArray(String[]::new);
            Stream.of(keys).forEach(key -> rest.makeKey(key, "TEXT"));
            rest.makeLabel("label" + names.incrementAndGet(), keys);
        }
        return Wait.secondsSince(start);
    }
}
