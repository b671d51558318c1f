package io.evenkeel;

import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** How a client was doing at one moment. Counts run from its start. */
public final class Status {
    private final Snapshot snapshot;
    private final Duration validFor;
    private final Duration lease;
    private final @Nullable String error;
    private final long syncs;
    private final long changes;
    private final long resets;
    private final long lapses;
    private final long sessions;
    private final long engineStarts;
    private final int pins;
    private final int claims;
    private final int intents;
    private final int unfinishedKeys;
    private final int failingKeys;

    Status(Replica replica, SyncLoop loop, Holdings holdings) {
        View view = replica.view();
        snapshot = view.snapshot;
        validFor = view.validForAt(replica.now());
        lease = view.session.lease;
        error = replica.isClosed() ? Replica.closed().getMessage() : replica.error();
        syncs = loop.syncs.get();
        changes = replica.changes.get();
        resets = replica.resets.get();
        lapses = replica.lapses.get();
        sessions = loop.sessions.get();
        engineStarts = loop.engines.starts();
        pins = holdings.pins.count();
        claims = holdings.holds.claimCount();
        intents = holdings.holds.intentCount();
        unfinishedKeys = holdings.reconciliations.stream()
                .mapToInt(Reconciliation::unfinished)
                .sum();
        failingKeys = holdings.reconciliations.stream()
                .mapToInt(each -> each.failing().size())
                .sum();
    }

    /** Whether a default read would have succeeded. */
    public boolean isInStep() {
        return !validFor.isZero();
    }

    /** How long the client could have gone on serving with no further answer. */
    public Duration validFor() {
        return validFor;
    }

    /** The engine's lease. */
    public Duration lease() {
        return lease;
    }

    /** Why the last sync failed. Empty if it succeeded. */
    public Optional<String> error() {
        return Optional.ofNullable(error);
    }

    /** The version that the client held. */
    public Version version() {
        return snapshot.version();
    }

    /** That version's {@linkplain Snapshot#revision revision}. */
    public long revision() {
        return snapshot.revision();
    }

    /** Entries in the mirror. */
    public int entries() {
        return snapshot.size();
    }

    /** Answers that have been applied, those with no change too. */
    public long syncs() {
        return syncs;
    }

    /** Changes to keys and prefixes that have been heard. */
    public long changes() {
        return changes;
    }

    /** Times that everything was dropped. The first load is not one. */
    public long resets() {
        return resets;
    }

    /** Times that the client has come back from being out of step. */
    public long lapses() {
        return lapses;
    }

    /** Sessions that have been opened, the first among them. */
    public long sessions() {
        return sessions;
    }

    /** Child engines that have been started, the first among them. Zero with shared servers. */
    public long engineStarts() {
        return engineStarts;
    }

    /** Pins that were open. */
    public int pins() {
        return pins;
    }

    /** Claims that were held. */
    public int claims() {
        return claims;
    }

    /** Intents whose touch had not been made. */
    public int intents() {
        return intents;
    }

    /** Keys that reconcilers had not finished. */
    public int unfinishedKeys() {
        return unfinishedKeys;
    }

    /** Those of them whose last call failed. */
    public int failingKeys() {
        return failingKeys;
    }

    @Override
    public String toString() {
        return (isInStep() ? "in step" : "out of step") + " at " + version() + (error == null ? "" : ": " + error);
    }
}
