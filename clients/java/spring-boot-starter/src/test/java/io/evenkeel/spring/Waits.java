package io.evenkeel.spring;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

/** Other threads, and waiting for them. */
final class Waits {
    static final Runnable NOTHING = () -> {};

    private Waits() {}

    static void eventually(ThrowingRunnable check) {
        Awaitility.await()
                .dontCatchUncaughtExceptions()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(20))
                .atMost(Duration.ofSeconds(60))
                .untilAsserted(check);
    }

    static <T> CompletableFuture<T> inBackground(Supplier<T> task) {
        return CompletableFuture.supplyAsync(task, work -> new Thread(work).start());
    }

    /** Runs a task to its end outside this thread's transaction. */
    static <T> T elsewhere(Supplier<T> task) {
        return patiently(inBackground(task));
    }

    static void runElsewhere(Runnable task) {
        patiently(CompletableFuture.runAsync(task, work -> new Thread(work).start()));
    }

    /** A bare join would ignore the interrupt with which JUnit ends a test. */
    private static <T> T patiently(CompletableFuture<T> future) {
        return future.orTimeout(2, TimeUnit.MINUTES).join();
    }

    /** Stalls whoever runs it until it is opened. */
    static final class Gate implements Runnable {
        private final CompletableFuture<Void> reached = new CompletableFuture<>();
        private final CompletableFuture<Void> opened = new CompletableFuture<>();

        @Override
        public void run() {
            reached.complete(null);
            patiently(opened);
        }

        void awaitArrival() {
            patiently(reached);
        }

        void open() {
            opened.complete(null);
        }
    }
}
