package io.evenkeel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.lang.System.Logger.Level;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * The client's own threads. Handing them a task never starts a thread from the caller's, which a host's security
 * manager may forbid: where no worker is idle, the timer's thread starts one.
 */
final class Threads {
    private static final long JOIN_NANOS = SECONDS.toNanos(5);

    private final Set<Thread> started = ConcurrentHashMap.newKeySet();
    private final AtomicInteger count = new AtomicInteger();
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, task -> create("timer", task));
    private final ThreadPoolExecutor workers = new ThreadPoolExecutor(
            0, Integer.MAX_VALUE, 60, SECONDS, new SynchronousQueue<>(), task -> create("worker", task));

    Threads() {
        timer.setRemoveOnCancelPolicy(true);
        timer.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
        timer.prestartCoreThread();
    }

    Thread start(String job, Runnable task) {
        Thread thread = create(job, task);
        thread.start();
        return thread;
    }

    /** Runs a task on a worker. After {@link #close} the future is cancelled. */
    <T> Future<T> submit(Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        if (!workers.getQueue().offer(future)) {
            try {
                timer.execute(() -> startWorker(future));
            } catch (RejectedExecutionException closed) {
                future.cancel(false);
            }
        }
        return future;
    }

    /** Runs a task on a worker, with nobody waiting for it. */
    @SuppressWarnings("FutureReturnValueIgnored") // The task logs its own failure.
    void run(Runnable task) {
        submit(() -> {
            try {
                task.run();
            } catch (RuntimeException | Error failure) {
                Log.CLIENT.log(Level.ERROR, "a background task failed", failure);
            }
            return true;
        });
    }

    /** Runs a task on a worker, and waits for it. */
    <T> T call(Supplier<T> task) {
        try {
            return submit(task::get).get();
        } catch (ExecutionException failure) {
            throw unchecked(failure);
        } catch (CancellationException closed) {
            throw Replica.closed();
        } catch (InterruptedException interrupted) {
            throw interrupted();
        }
    }

    /** Runs a task on a worker later, unless the client has closed by then. Returns the way to call it off. */
    Runnable after(long millis, Runnable task) {
        try {
            Future<?> scheduled = timer.schedule(() -> run(task), millis, MILLISECONDS);
            return () -> scheduled.cancel(false);
        } catch (RejectedExecutionException closed) {
            return () -> {};
        }
    }

    void close() {
        timer.shutdown();
        workers.shutdownNow();
        long giveUp = System.nanoTime() + JOIN_NANOS;
        for (Thread thread : started) {
            if (thread != Thread.currentThread() && !join(thread, giveUp - System.nanoTime())) {
                Log.CLIENT.warn(thread.getName() + " is still running after close; make its callback end on interrupt");
            }
        }
    }

    /** Returns whether the thread has ended. */
    static boolean join(Thread thread, long nanos) {
        try {
            NANOSECONDS.timedJoin(thread, nanos);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        return !thread.isAlive();
    }

    /** Keeps the interrupt for the caller to see. */
    static UnavailableException interrupted() {
        Thread.currentThread().interrupt();
        return new UnavailableException("the thread was interrupted while it waited; try again if you wish");
    }

    static RuntimeException unchecked(ExecutionException failure) {
        Throwable cause = failure.getCause() == null ? failure : failure.getCause();
        if (cause instanceof Error) {
            throw (Error) cause;
        }
        return cause instanceof RuntimeException
                ? (RuntimeException) cause
                : new UnavailableException(cause.toString(), cause);
    }

    private void startWorker(FutureTask<?> future) {
        try {
            workers.execute(future);
        } catch (RejectedExecutionException | OutOfMemoryError closedOrNoThread) {
            future.cancel(false);
        }
    }

    private Thread create(String job, Runnable task) {
        started.removeIf(thread -> thread.getState() == Thread.State.TERMINATED);
        Thread thread = new Thread(null, task, "evenkeel-" + job + "-" + count.incrementAndGet(), 0, false);
        thread.setDaemon(true);
        started.add(thread);
        return thread;
    }
}
