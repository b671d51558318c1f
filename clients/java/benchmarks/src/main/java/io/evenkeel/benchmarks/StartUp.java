package io.evenkeel.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** What the engine costs a program: the time to start, and memory while nothing happens. */
final class StartUp {
    private static final String NAMESPACE = "start";

    private StartUp() {}

    static void measure(Report report, String store, boolean isQuick) throws IOException, InterruptedException {
        double[] seconds = new double[isQuick ? 3 : 7];
        double megabytes = 0;
        for (int round = 0; round < seconds.length; round++) {
            long launched = System.nanoTime();
            try (Child child = new Child(Peer.class, store, NAMESPACE)) {
                child.readLine();
                seconds[round] = (System.nanoTime() - launched) / 1e9;
                // The first also makes the namespace, so its engine has done the most.
                if (round == 0) {
                    Thread.sleep(5000);
                    megabytes = residentBytes(child.enginePid()) / 1e6;
                }
            }
        }
        report.figure("A JVM starts, with its engine, in", Report.median(seconds), "s");
        report.figure("An idle engine holds", megabytes, "MB");
        report.target("start-up, in seconds", Report.median(seconds), 1);
        report.target("an idle engine, in MB", megabytes, 30);
    }

    private static long residentBytes(long pid) throws IOException {
        String line = Files.readAllLines(Path.of("/proc/" + pid + "/status")).stream()
                .filter(each -> each.startsWith("VmRSS:"))
                .findFirst()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
    }
}
