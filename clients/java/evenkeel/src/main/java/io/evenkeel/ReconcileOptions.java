package io.evenkeel;

import java.time.Duration;

/** The limits of one {@link Reconciler}. Immutable: each method gives a changed copy. */
public final class ReconcileOptions {
    final int concurrency;
    final Duration timeout;
    final Duration sweep;

    private ReconcileOptions(int concurrency, Duration timeout, Duration sweep) {
        if (concurrency < 1 || timeout.toMillis() < 1 || sweep.toMillis() < 1) {
            throw new InvalidException("a reconciler's concurrency, timeout and sweep must be above zero; raise it");
        }
        this.concurrency = concurrency;
        this.timeout = timeout;
        this.sweep = sweep;
    }

    /** 16 keys at once, 60 s for a call, and 60 s between sweeps. */
    public static ReconcileOptions defaults() {
        return new ReconcileOptions(16, Duration.ofSeconds(60), Duration.ofSeconds(60));
    }

    /** The most keys in hand at once. Retries take at most half. */
    public ReconcileOptions concurrency(int concurrency) {
        return new ReconcileOptions(concurrency, timeout, sweep);
    }

    /** How long one call may run before its thread is interrupted. */
    public ReconcileOptions timeout(Duration timeout) {
        return new ReconcileOptions(concurrency, timeout, sweep);
    }

    /** The rest between sweeps. */
    public ReconcileOptions sweep(Duration sweep) {
        return new ReconcileOptions(concurrency, timeout, sweep);
    }
}
