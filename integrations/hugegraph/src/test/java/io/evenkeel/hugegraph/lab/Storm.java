package io.evenkeel.hugegraph.lab;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Status flips from all of ten embedded graphs, each of which keeps reading a schema of 5,000 elements. */
final class Storm {
    private static final int SERVERS = 10;
    private static final int ELEMENTS = 5000;
    private static final Duration LENGTH = Duration.ofSeconds(60);
    private static final AtomicInteger ORDERS = new AtomicInteger();

    private final List<Child> servers;
    private final Truth truth;
    private final List<Long> hints;
    private final List<Long> legacyEvents;

    private Storm(Hstore hstore) {
        // Made without the jar, so that the servers also take in a schema which is older than the plugin.
        Child maker = embed(hstore, "maker", false);
        ask(maker, "make " + ELEMENTS).join();
        maker.kill();
        servers = IntStream.range(0, SERVERS)
                .mapToObj(number -> embed(hstore, "server" + number, true))
                .collect(toList());
        askAll(number -> "read " + ELEMENTS);
        Wait.until(
                "each to have compared", () -> askAll(number -> "comparisons").allMatch(count -> count > 0));
        askAll(number -> "sum");
        truth = new Truth(hstore, "storm");
        hints = truth.watch("evenkeel/default/hint", value -> !value.startsWith("probe"));
        legacyEvents = Truth.watchLegacyEvents(hstore);
    }

    static void run() {
        Storm storm = new Storm(new Hstore(1, false));
        int usual = storm.blow(1000);
        int doubled = storm.blow(2000);
        Report.check(
                doubled <= Math.max(usual, 121), "doubling the flips took the hints from %d to %d", usual, doubled);
    }

    /** Returns the number of hints. */
    private int blow(int flips) {
        long loads = askAll(number -> "loads").sum();
        // The bucket of hints fills again.
        Wait.pause(Duration.ofSeconds(8));
        hints.clear();
        long start = System.currentTimeMillis() + 500;
        int each = flips / SERVERS;
        long lastFlip = askAll(number -> "flip " + number * each + " " + each + " "
                        + (start + LENGTH.toMillis() * number / flips) + " " + LENGTH.toMillis())
                .max()
                .orElseThrow();
        long stored = truth.elements("PROPERTY_KEY").stream()
                .mapToLong(key -> Embedded.checksum(
                        key.get("name").asText(), key.get("status").asText()))
                .sum();
        Wait.until("every server to equal PD", () -> askAll(number -> "sum").allMatch(sum -> sum == stored));
        double lag = (System.currentTimeMillis() - lastFlip) / 1e3;
        double seconds = (lastFlip - start) / 1e3;
        int sent = hints.size();
        long clears = askAll(number -> "full-clears").sum();
        Report.check(
                seconds < LENGTH.toSeconds() + 1,
                "%d flips took %.1f s, and %d loads",
                flips,
                seconds,
                askAll(number -> "loads").sum() - loads);
        Report.check(
                clears == 0 && legacyEvents.isEmpty(), "%d full clears, %d legacy events", clears, legacyEvents.size());
        Report.check(sent > 0 && sent <= 121, "%d hints, of at most 121", sent);
        Report.check(lag <= 2, "every server was seen equal to PD %.2f s after the last flip, of at most 2", lag);
        return sent;
    }

    private LongStream askAll(IntFunction<String> order) {
        List<CompletableFuture<Long>> answers = IntStream.range(0, SERVERS)
                .mapToObj(number -> ask(servers.get(number), order.apply(number)))
                .collect(toList());
        return Arrays.stream(answers.stream().mapToLong(CompletableFuture::join).toArray());
    }

    private static CompletableFuture<Long> ask(Child server, String order) {
        int number = ORDERS.incrementAndGet();
        new PrintStream(server.process.getOutputStream(), true, UTF_8).println(number + " " + order);
        Pattern answer = Pattern.compile("answer " + number + " (.*);");
        return Wait.aside(() -> {
            server.await(
                    "to answer " + order, () -> answer.matcher(server.log()).find());
            return Long.parseLong(answer.matcher(server.log())
                    .results()
                    .findFirst()
                    .orElseThrow()
                    .group(1));
        });
    }

    private static Child embed(Hstore hstore, String name, boolean hasJar) {
        Path folder = Child.HOME.resolve(name);
        Child.write(folder.resolve("storm.properties"), hstore.config("storm", false));
        String classPath = Server.classPath(hasJar) + ":" + System.getProperty("lab.classes");
        return Child.java(folder, 384, true, List.of("-cp", classPath, Embedded.class.getName(), "storm.properties"));
    }
}
