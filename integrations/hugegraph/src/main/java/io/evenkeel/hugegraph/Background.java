package io.evenkeel.hugegraph;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.common.base.Throwables;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.function.Supplier;
import org.apache.hugegraph.HugeException;
import org.jspecify.annotations.Nullable;

/**
 * The plugin's threads. HugeGraph's security manager forbids a Gremlin script to start a thread or open a socket, so
 * work goes first to a thread that is already there, which starts any other.
 */
final class Background {
    private static final ThreadFactory DAEMONS = task -> {
        Thread thread = new Thread(task, "evenkeel-hugegraph");
        thread.setDaemon(true);
        return thread;
    };
    private static final ScheduledThreadPoolExecutor DISPATCHER = new ScheduledThreadPoolExecutor(1, DAEMONS);
    private static final ExecutorService WORKERS = Executors.newCachedThreadPool(DAEMONS);

    private Background() {}

    /** With authentication on, the threads inherit the rights of the first caller, who opens a graph as the admin. */
    static void start() {
        DISPATCHER.prestartCoreThread();
    }

    static void run(Runnable task) {
        DISPATCHER.execute(() -> WORKERS.execute(task));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Handing over cannot fail.
    static void after(Duration delay, Runnable task) {
        DISPATCHER.schedule(() -> WORKERS.execute(task), delay.toNanos(), NANOSECONDS);
    }

    /** Waits for the result. An interrupt ends the wait, and not the work. */
    static <T extends @Nullable Object> T call(Supplier<T> task) {
        FutureTask<T> result = new FutureTask<>(task::get);
        run(result);
        try {
            return result.get();
        } catch (ExecutionException failure) {
            Throwables.throwIfUnchecked(requireNonNull(failure.getCause()));
            throw new IllegalStateException(failure);
        } catch (InterruptedException interrupt) {
            throw interrupted(interrupt);
        }
    }

    static void await(Runnable task) {
        call(() -> {
            task.run();
            return true;
        });
    }

    /** For what must be done even by a thread that was interrupted before, such as a cancelled task's. */
    static void despiteInterrupt(Runnable task) {
        boolean wasInterrupted = Thread.interrupted();
        try {
            task.run();
        } finally {
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    static void pause(Duration time) {
        try {
            NANOSECONDS.sleep(time.toNanos());
        } catch (InterruptedException interrupt) {
            throw interrupted(interrupt);
        }
    }

    static HugeException interrupted(InterruptedException interrupt) {
        Thread.currentThread().interrupt();
        return new HugeException("Interrupted while waiting for Evenkeel", interrupt);
    }
}
