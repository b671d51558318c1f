package io.evenkeel;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A {@link Pin} or a {@link Claim}. It lasts until it is closed, unless the client loses its session.
 *
 * <p>A process can freeze just after checking that, so a write that must not come late names it in
 * {@link Commit#ifFence}.
 */
public abstract class Fence implements AutoCloseable {
    final Replica replica;
    final Session session;
    private final AtomicBoolean isClosed = new AtomicBoolean();

    Fence(Replica replica, Session session) {
        this.replica = replica;
        this.session = session;
    }

    /** Whether the cluster still honours it. This takes no I/O and no lock. */
    public final boolean isValid() {
        return !validFor().isZero();
    }

    /**
     * The time to its deadline, which each sync moves on, or zero if it is not valid. For storage that cannot check a
     * fence, use this as the write's time-out.
     */
    public final Duration validFor() {
        View view = replica.view();
        return isVoid() || view.session != session ? Duration.ZERO : view.validForAt(replica.now());
    }

    /** Lets go. It never fails, and closing again does nothing. */
    @Override
    public final void close() {
        if (isClosed.compareAndSet(false, true)) {
            release();
        }
    }

    final boolean isVoid() {
        return isClosed.get() || session.hasEnded();
    }

    /** Adds itself to one of the lists by which the engine knows a commit's fences. */
    abstract void describe(List<Json> pins, List<Long> claims);

    abstract void release();
}
