package io.evenkeel;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.jspecify.annotations.Nullable;

/** A {@link Reconciler} at work. It runs until this or the client is closed. */
public final class Reconciliation implements AutoCloseable {
    private static final int MOST_ERROR_CHARS = 300;

    private final Reconciler reconciler;
    private final ReconcileOptions options;
    private final Replica replica;
    private final Reads reads;
    private final Threads threads;
    private final Holdings holdings;
    private final Listener listener = new Feed();
    // The replica's lock guards the rest.
    private final WorkQueue queue;
    private boolean isReported;
    private boolean isClosed;
    private volatile int unfinished;
    private volatile Map<String, String> failing = Map.of();

    /** The replica's lock must be held, here and through {@link #start}. */
    Reconciliation(
            String prefix,
            Reconciler reconciler,
            ReconcileOptions options,
            Replica replica,
            Reads reads,
            Threads threads,
            Holdings holdings) {
        this.reconciler = reconciler;
        this.options = options;
        this.replica = replica;
        this.reads = reads;
        this.threads = threads;
        this.holdings = holdings;
        queue = new WorkQueue(prefix, options.concurrency, replica.view().snapshot);
    }

    /**
     * Waits until the reconciler has caught up with the version that the client holds now.
     *
     * @throws TimeoutException if it has not by then. The message names a key that is failing
     */
    public void awaitCaughtUp(Duration timeout) {
        long revision = replica.view().snapshot.revision();
        if (!replica.await(view -> replica.locked(() -> queue.reflects(revision)), NANOSECONDS.convert(timeout))) {
            String cause = failing.entrySet().stream()
                    .findFirst()
                    .map(key -> ", and is failing on " + Keys.quoted(key.getKey()) + " (" + key.getValue() + ")")
                    .orElse("");
            throw new TimeoutException(
                    "the reconciler has " + unfinished + " keys left" + cause + "; wait again if you wish", List.of());
        }
    }

    /** The keys whose last call failed, each with that failure. */
    public Map<String, String> failing() {
        return failing;
    }

    /** Begins no more calls, and lets settles go on without this reconciler. Calls that are running may end later. */
    @Override
    public void close() {
        replica.runLocked(() -> {
            isClosed = true;
            replica.unlisten(listener);
            holdings.reconciliations.remove(this);
        });
        reads.nudge();
    }

    void start() {
        listener.onReset(replica.view().snapshot);
        replica.listen(listener);
        holdings.reconciliations.add(this);
        scheduleSweep();
        reads.nudge();
    }

    int unfinished() {
        return unfinished;
    }

    void report(List<Json> work) {
        queue.report(work);
        isReported = queue.unfinishedCount() > 0;
    }

    private void scheduleSweep() {
        threads.after(
                options.sweep.toMillis(),
                () -> update(() -> {
                    queue.beginSweep();
                    scheduleSweep();
                }));
    }

    /** Changes the queue, and then begins all the calls that it allows. */
    private void update(Runnable change) {
        replica.runLocked(() -> {
            if (isClosed || replica.isClosed()) {
                return;
            }
            change.run();
            for (WorkQueue.Call call = queue.next(); call != null; call = queue.next()) {
                WorkQueue.Call begun = call;
                threads.run(() -> run(begun));
            }
            unfinished = queue.unfinishedCount();
            replica.wake();
        });
    }

    private void run(WorkQueue.Call call) {
        // A call may be begun by a listener. Waiting for the lock lets it see that version published.
        if (replica.locked(() -> isClosed)) {
            return;
        }
        FutureTask<Boolean> task = new FutureTask<>(() -> invoke(call));
        Runnable endWatch = threads.after(options.timeout.toMillis(), () -> task.cancel(true));
        task.run();
        endWatch.run();
        // The time-out's interrupt was meant for the call alone.
        Thread.interrupted();
        try {
            boolean isInPlace = task.get();
            ended(() -> {
                queue.succeeded(call, isInPlace);
                if (failing.containsKey(call.entry.key())) {
                    failing = Collections.unmodifiableMap(queue.failing());
                }
            });
        } catch (CancellationException late) {
            failed(call, "it ran past its time-out of " + options.timeout.toMillis() + " ms", null);
        } catch (ExecutionException | InterruptedException failure) {
            failed(call, Keys.oneLine(String.valueOf(failure.getCause()), MOST_ERROR_CHARS), failure.getCause());
        }
    }

    private boolean invoke(WorkQueue.Call call) throws Exception {
        String key = call.entry.key();
        if (call.action == WorkQueue.Action.APPLY) {
            reconciler.apply(key, call.entry);
        } else if (call.action == WorkQueue.Action.REMOVE) {
            reconciler.remove(key);
        }
        return call.action != WorkQueue.Action.CHECK || reconciler.isInPlace(key);
    }

    private void failed(WorkQueue.Call call, String error, @Nullable Throwable cause) {
        String key = call.entry.key();
        if (!failing.containsKey(key) && !replica.isClosed()) {
            Log.CLIENT.log(
                    Level.WARNING,
                    "a reconciler failed on " + Keys.quoted(key) + ", and will try again: " + error,
                    cause);
        }
        ended(() -> {
            threads.after(queue.failed(call, error), () -> update(() -> queue.retry(call)));
            failing = Collections.unmodifiableMap(queue.failing());
        });
    }

    private void ended(Runnable outcome) {
        replica.runLocked(() -> {
            update(outcome);
            if (isReported) {
                isReported = false;
                reads.nudge();
            }
        });
    }

    private final class Feed implements Listener {
        @Override
        public void onChanges(List<Change> changes, Snapshot next) {
            long need = replica.view().snapshot.revision() + 1;
            update(() -> queue.changed(changes, next, need));
        }

        @Override
        public void onReset(Snapshot next) {
            update(() -> queue.reset(next));
        }
    }
}
