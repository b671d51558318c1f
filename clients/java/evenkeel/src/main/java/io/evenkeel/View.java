package io.evenkeel;

import java.time.Duration;

/** All that is published together. */
final class View {
    final Snapshot snapshot;
    final Session session;
    /** On the client's clock. From then on the snapshot, the caches and the pins may not be trusted. */
    final long deadline;
    /** See {@link RecentChanges}. */
    final long epoch;

    View(Snapshot snapshot, Session session, long deadline, long epoch) {
        this.snapshot = snapshot;
        this.session = session;
        this.deadline = deadline;
        this.epoch = epoch;
    }

    boolean isInStepAt(long now) {
        return now - deadline < 0;
    }

    Duration validForAt(long now) {
        return Duration.ofNanos(Math.max(0, deadline - now));
    }
}
