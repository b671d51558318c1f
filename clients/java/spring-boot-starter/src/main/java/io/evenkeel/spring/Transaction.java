package io.evenkeel.spring;

import io.evenkeel.Intent;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** One of the application's transactions, with the evictions and the fills that wait for its end. */
final class Transaction implements TransactionSynchronization {
    private enum Stage {
        RUNNING,
        /** Other callbacks, and JPA's last flush, may still evict. */
        COMMITTING,
        /** Other callbacks still run with its resources, but can add nothing to it. */
        ENDED,
        GONE
    }

    final @Nullable Transaction enclosing;
    /** Null if it is not known, and then nothing that it reads is kept. */
    final @Nullable Moment began;

    final boolean isReadOnly = TransactionSynchronizationManager.isCurrentTransactionReadOnly();
    final HeldFills fills;

    private final Evictor evictor;
    private final List<Object> resources;
    /** Writes touches on its connection. Null if it cannot, and then intents stand in. */
    private final @Nullable Consumer<Set<Eviction>> touches;

    private final Evictions evictions = new Evictions();
    private final Set<Eviction> recorded = new HashSet<>();
    private final Map<Eviction, Intent> intents = new HashMap<>();
    private volatile Stage stage = Stage.RUNNING;
    private boolean isSuspended;
    private long commitsInside;

    Transaction(
            @Nullable Transaction enclosing,
            @Nullable Moment began,
            List<Object> resources,
            @Nullable Consumer<Set<Eviction>> touches,
            Contents contents,
            Evictor evictor) {
        this.enclosing = enclosing;
        this.began = began;
        this.resources = resources;
        this.touches = isReadOnly ? null : touches;
        this.evictor = evictor;
        fills = new HeldFills(contents);
    }

    boolean isSuspended() {
        return isSuspended;
    }

    boolean isOpen() {
        return stage == Stage.RUNNING || stage == Stage.COMMITTING;
    }

    boolean isGone() {
        return stage == Stage.GONE;
    }

    /** Whether a write may go to it now. Another manager's transaction suspends it, yet leaves its connection bound. */
    boolean takesWrites() {
        return isOpen()
                && (!isSuspended
                        || resources.stream()
                                .anyMatch(TransactionSynchronizationManager.getResourceMap()::containsValue));
    }

    /** How many other transactions that may have written have committed on its thread while it ran. */
    long commitsInside() {
        return commitsInside;
    }

    boolean hasEvicted(String prefix, String storeKey) {
        return isOpen() && evictions.covers(prefix, storeKey);
    }

    void add(Evictions more) {
        evictions.addAll(more);
        if (stage == Stage.COMMITTING) {
            record(more.all());
        }
    }

    /** First, so that what other callbacks read after the commit is fresh, and what they evict is sent. */
    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public void suspend() {
        isSuspended = true;
    }

    @Override
    public void resume() {
        isSuspended = false;
    }

    @Override
    public void savepointRollback(Object savepoint) {
        forgetFills();
    }

    /** A failure here rolls the transaction back, so no write commits without its eviction. */
    @Override
    public void beforeCommit(boolean readOnly) {
        stage = Stage.COMMITTING;
        record(evictions.all());
    }

    @Override
    public void afterCommit() {
        end(STATUS_COMMITTED);
    }

    @Override
    public void afterCompletion(int status) {
        try {
            end(status);
        } finally {
            stage = Stage.GONE;
        }
    }

    /** Any of them may have been built from a write that has been undone. */
    void forgetFills() {
        for (Transaction each = this; each != null; each = each.enclosing) {
            each.fills.discard();
        }
    }

    private void record(Set<Eviction> due) {
        due.removeAll(recorded);
        if (touches != null) {
            touches.accept(due);
        } else {
            evictor.promise(due).forEach((eviction, intent) -> {
                // Keys that were folded twice give the same promise twice.
                if (intents.putIfAbsent(eviction, intent) != null) {
                    intent.close();
                }
            });
        }
        recorded.addAll(due);
    }

    private void end(int status) {
        if (!isOpen()) {
            return;
        }
        boolean mayHaveCommitted = status == STATUS_COMMITTED || (status == STATUS_UNKNOWN && stage != Stage.RUNNING);
        stage = Stage.ENDED;
        Set<Eviction> all = evictions.all();
        if (status == STATUS_COMMITTED && touches != null && recorded.containsAll(all)) {
            evictor.followCommit(all);
        } else {
            // An eviction may be for what an inner transaction has committed.
            boolean isAllDue = mayHaveCommitted || isReadOnly || !intents.isEmpty() || commitsInside > 0;
            evictor.sendAfterWrite(isAllDue ? all : evictions.unconditional(), intents);
        }
        if (status == STATUS_COMMITTED) {
            fills.release();
        } else if (!isReadOnly) {
            forgetFills();
        }
        for (Transaction outer = enclosing; outer != null && mayHaveCommitted && !isReadOnly; outer = outer.enclosing) {
            outer.commitsInside++;
        }
    }
}
