package io.evenkeel.spring;

import io.evenkeel.Intent;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One call of a method that evicts. Its evictions go to the running transaction, or else follow its end. */
final class EvictingCall {
    private final Transactions transactions;
    private final Evictor evictor;
    private final Evictions evictions = new Evictions();
    private Map<Eviction, Intent> intents = Map.of();
    private long commitsBefore;
    private volatile boolean hasEnded;

    EvictingCall(Transactions transactions, Evictor evictor) {
        this.transactions = transactions;
        this.evictor = evictor;
    }

    /** Returns false if it comes too late, as from a publisher that is subscribed to after the call. */
    boolean add(Eviction eviction, boolean isUnconditional) {
        evictions.add(eviction, isUnconditional);
        return !hasEnded;
    }

    /** Secures the evictions that are known before the method runs, so that neither a crash nor a throw loses them. */
    void begin() {
        commitsBefore = transactions.commitsInside();
        if (!transactions.join(evictions)) {
            intents = evictor.promise(evictions.all());
        }
    }

    /** Returns what the caller is to get in place of {@code result}. */
    @SuppressWarnings("FutureReturnValueIgnored")
    @Nullable
    Object end(@Nullable Object result) {
        if (result instanceof CompletableFuture<?> future && !future.isDone()) {
            transactions.join(evictions);
            // The caller gets a copy, since a stage that is cancelled never runs its action.
            return future.whenComplete((value, failure) -> finish(true)).copy();
        }
        // What the method committed in a transaction of its own stands, whatever becomes of the caller's.
        finish(!intents.isEmpty() || transactions.commitsInside() != commitsBefore);
        return result;
    }

    private void finish(boolean isDueNow) {
        hasEnded = true;
        boolean isJoined = false;
        try {
            isJoined = transactions.join(evictions);
        } finally {
            if (isDueNow || !isJoined) {
                evictor.sendAfterWrite(evictions.all(), intents);
            }
        }
    }
}
