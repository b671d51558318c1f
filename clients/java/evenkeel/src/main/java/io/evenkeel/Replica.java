package io.evenkeel;

import static java.util.Objects.requireNonNull;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the client holds, and the one lock under which that changes. It does no I/O.
 *
 * <p>Invalidating, publishing, filling a cache, pinning and reporting all take the lock. Reads take only {@link #view}.
 */
final class Replica {
    /** So far back that no sensible maximum age accepts it, and near enough that differences do not overflow. */
    private static final long LONG_AGO = Duration.ofDays(365 * 100).toNanos();

    final AtomicLong changes = new AtomicLong();
    final AtomicLong resets = new AtomicLong();
    final AtomicLong lapses = new AtomicLong();

    private final LongSupplier clock;
    private final List<String> mirror;
    private final ReentrantLock lock = new ReentrantLock();
    private final Condition published = lock.newCondition();
    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    private final RecentChanges recent = new RecentChanges();
    private volatile @Nullable View view;
    private volatile @Nullable String error;
    private volatile boolean isClosed;
    /** How many of its own writes the client has failed to catch up with, and how many of those a sync has covered. */
    private long doubts;

    private long doubtsSettled;
    private boolean hasWarnedOfScope;

    Replica(Settings settings) {
        clock = settings.clock;
        mirror = settings.mirror;
    }

    long now() {
        return clock.getAsLong();
    }

    View view() {
        return requireNonNull(view);
    }

    @Nullable
    View viewIfAny() {
        return view;
    }

    boolean isInStep() {
        return view().isInStepAt(now());
    }

    View inStep() {
        View present = view();
        if (!present.isInStepAt(now())) {
            throw stale();
        }
        return present;
    }

    <T> T locked(Supplier<T> action) {
        lock.lock();
        try {
            return action.get();
        } finally {
            lock.unlock();
        }
    }

    void runLocked(Runnable action) {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    boolean isLockedByCaller() {
        return lock.isHeldByCurrentThread();
    }

    /** The loop needs the lock to go on, so whoever holds it must not wait for the loop. */
    void checkMayWait() {
        if (isLockedByCaller()) {
            throw new InvalidException("a listener or an insert cannot wait for the engine; hand that work to another"
                    + " thread, or use a reconciler");
        }
        if (isClosed) {
            throw closed();
        }
    }

    /** Waits until the view meets a condition, and returns whether it did in time. */
    boolean await(Predicate<View> condition, long nanos) {
        if (condition.test(view())) {
            return true;
        }
        checkMayWait();
        lock.lock();
        try {
            for (long left = nanos; !condition.test(view()); left = published.awaitNanos(left)) {
                if (left <= 0 || isClosed) {
                    return false;
                }
            }
            return true;
        } catch (InterruptedException interrupted) {
            throw Threads.interrupted();
        } finally {
            lock.unlock();
        }
    }

    /** Has those who wait look at their conditions again. */
    void wake() {
        runLocked(published::signalAll);
    }

    void listen(Listener listener) {
        runLocked(() -> listeners.add(listener));
    }

    void unlisten(Listener listener) {
        runLocked(() -> listeners.remove(listener));
    }

    /** The lock must be held. */
    boolean isOvertaken(long epoch, List<Target> dependencies) {
        for (Target target : dependencies) {
            if (!view().session.hearsOf(target.text)) {
                warnOfScope(target);
                return true;
            }
        }
        return !isInStep() || recent.hasOvertaken(epoch, dependencies);
    }

    /** Zero, or a ticket for a sync that must ask for the latest. The lock must be held. */
    long openDoubt() {
        return doubts == doubtsSettled ? 0 : doubts;
    }

    /** Goes out of step until a sync that is sent after now has brought the latest. */
    void doubt() {
        runLocked(() -> {
            doubts++;
            expire();
        });
    }

    /** Drops what an answer affects, and then publishes it. {@code sent} and {@code doubt} are from its request. */
    void apply(Session session, Answer answer, long sent, long doubt) {
        View before = view;
        Snapshot base = before == null || answer.isReset ? null : before.snapshot;
        Snapshot next = Snapshot.after(base, answer, mirror);
        runLocked(() -> {
            if (isClosed) {
                return;
            }
            // What was cached under a wider scope would no longer be evicted.
            if (base == null || (before != null && !before.session.readable.equals(session.readable))) {
                recent.overtakeAll();
                listeners.forEach(listener -> listener.onReset(next));
                resets.addAndGet(before == null ? 0 : 1);
            } else if (!answer.changes.isEmpty()) {
                recent.add(answer.changes);
                listeners.forEach(listener -> tell(listener, answer.changes, next));
                changes.addAndGet(answer.changes.size());
            }
            doubtsSettled = Math.max(doubtsSettled, doubt);
            publish(next, session, openDoubt() == 0 ? sent + answer.validForNanos : sent - LONG_AGO);
        });
    }

    @Nullable
    String error() {
        return error;
    }

    void setError(@Nullable String error) {
        this.error = error;
    }

    boolean isClosed() {
        return isClosed;
    }

    void close() {
        isClosed = true;
        runLocked(() -> {
            listeners.clear();
            if (view != null) {
                expire();
            }
        });
    }

    StaleException stale() {
        String cause = error;
        return new StaleException(
                isClosed
                        ? closed().getMessage()
                        : "this client is out of step with the store" + (cause == null ? "" : " (" + cause + ")")
                                + "; it recovers by itself, so retry, or read with Freshness.any()");
    }

    static UnavailableException closed() {
        return new UnavailableException("this client has been closed; start another");
    }

    private void publish(Snapshot next, Session session, long deadline) {
        long now = now();
        View before = view;
        if (before != null && !before.isInStepAt(now) && now - deadline < 0) {
            recent.overtakeAll();
            lapses.incrementAndGet();
        }
        view = new View(next, session, deadline, recent.epoch());
        session.reached(next.version());
        published.signalAll();
    }

    private void warnOfScope(Target target) {
        if (!hasWarnedOfScope) {
            hasWarnedOfScope = true;
            Log.CLIENT.warn("what depends on " + Keys.quoted(target.text)
                    + " is not cached, since this token may not read that; widen its scope");
        }
    }

    private void expire() {
        View present = view();
        view = new View(present.snapshot, present.session, now() - LONG_AGO, present.epoch);
        published.signalAll();
    }

    /** If the reset fails as well, nothing is published, and the loop brings the same changes again. */
    private static void tell(Listener listener, List<Change> changes, Snapshot next) {
        try {
            listener.onChanges(changes, next);
        } catch (Exception failure) { // Other JVM languages throw checked exceptions without declaring them.
            Log.CLIENT.log(Level.ERROR, "a listener failed, so it is told to drop all that it holds", failure);
            listener.onReset(next);
        }
    }
}
