package io.evenkeel.spring;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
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
        return inBackground(task).join();
    }

    static void runElsewhere(Runnable task) {
        CompletableFuture.runAsync(task, work -> new Thread(work).start()).join();
    }

    /** Stalls whoever runs it until it is opened. */
    static final class Gate implements Runnable {
        private final CompletableFuture<Void> reached = new CompletableFuture<>();
        private final CompletableFuture<Void> opened = new CompletableFuture<>();

        @Override
        public void run() {
            reached.complete(null);
            opened.join();
        }

        void awaitArrival() {
            reached.join();
        }

        void open() {
            opened.complete(null);
        }
    }
}
