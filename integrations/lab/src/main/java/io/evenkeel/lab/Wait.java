package io.evenkeel.lab;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Waits for a condition. One that throws has not come true yet. */
public final class Wait {
    private static final Duration PATIENCE = Duration.ofMinutes(4);

    private Wait() {}

    /** Returns the seconds that it took. */
    public static double until(String what, Callable<Boolean> condition) {
        long start = System.nanoTime();
        Exception last = null;
        while (secondsSince(start) < PATIENCE.toSeconds()) {
            try {
                if (condition.call()) {
                    return secondsSince(start);
                }
            } catch (Exception notYet) {
                last = notYet;
            }
            pause(Duration.ofMillis(50));
        }
        throw new AssertionError("gave up waiting for " + what, last);
    }

    /** For a load's pace and a fault's length. */
    public static void pause(Duration time) {
        long end = System.nanoTime() + time.toNanos();
        while (end - System.nanoTime() > 0) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }

    public static double secondsSince(long nanoTime) {
        return (System.nanoTime() - nanoTime) / 1e9;
    }

    public static <T> CompletableFuture<T> aside(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, task -> new Thread(task).start());
    }
}
