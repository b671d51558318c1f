package io.evenkeel.benchmarks;

import java.util.List;

/** Runs every benchmark, and prints the figures and then the targets. */
public final class Benchmarks {
    private Benchmarks() {}

    /** Takes the lab's binary, the URL of an empty PostgreSQL database, and perhaps {@code --quick}. */
    public static void main(String[] arguments) throws Exception {
        boolean isQuick = List.of(arguments).contains("--quick");
        Report report = new Report();
        Hits.measure(report, isQuick);
        Propagation.measure(report, arguments[0], arguments[1], isQuick);
        StartUp.measure(report, arguments[1], isQuick);
        System.exit(report.printTargets() ? 0 : 1);
    }
}
