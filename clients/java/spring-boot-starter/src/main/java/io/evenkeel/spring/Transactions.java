package io.evenkeel.spring;

import static org.springframework.transaction.TransactionDefinition.ISOLATION_READ_UNCOMMITTED;
import static org.springframework.transaction.support.TransactionSynchronizationManager.getCurrentTransactionIsolationLevel;
import static org.springframework.transaction.support.TransactionSynchronizationManager.getResourceMap;
import static org.springframework.transaction.support.TransactionSynchronizationManager.isActualTransactionActive;
import static org.springframework.transaction.support.TransactionSynchronizationManager.isSynchronizationActive;
import static org.springframework.transaction.support.TransactionSynchronizationManager.registerSynchronization;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.ResourceHolder;
import org.springframework.transaction.support.TransactionSynchronization;

/**
 * What the calling thread is in the middle of. That decides how old the data that it reads may be, and when what it
 * evicts and loads takes effect.
 */
final class Transactions implements TransactionExecutionListener {
    /** What was so just before a transaction began. */
    private record Before(@Nullable Moment moment, List<Object> resources) {}

    private final Contents contents;
    private final Evictor evictor;
    private final @Nullable StoreDatabase database;

    // Each application context in a JVM has its own.
    @SuppressWarnings("ThreadLocalUsage")
    private final ThreadLocal<Transaction> innermost = new ThreadLocal<>();

    @SuppressWarnings("ThreadLocalUsage")
    private final ThreadLocal<Before> beginning = new ThreadLocal<>();

    @SuppressWarnings("ThreadLocalUsage")
    private final ThreadLocal<Moment> request = new ThreadLocal<>();

    Transactions(Contents contents, Evictor evictor, @Nullable StoreDatabase database) {
        this.contents = contents;
        this.evictor = evictor;
        this.database = database;
    }

    /** Returns false if the thread is in a request already, which then goes on. */
    boolean beginRequest() {
        boolean isNew = request.get() == null;
        if (isNew) {
            request.set(contents.now());
        }
        return isNew;
    }

    void endRequest() {
        request.remove();
    }

    @Override
    public void beforeBegin(TransactionExecution execution) {
        if (execution.isNewTransaction()) {
            beginning.set(new Before(oldestView(), List.copyOf(getResourceMap().values())));
        }
    }

    @Override
    public void afterBegin(TransactionExecution execution, @Nullable Throwable failure) {
        Before before = beginning.get();
        beginning.remove();
        if (before == null || failure != null || !isSynchronizationActive()) {
            return;
        }
        List<Object> resources = new ArrayList<>(getResourceMap().values());
        resources.removeAll(before.resources());
        push(before.moment(), resources, touchesOn(resources));
    }

    @Override
    public void afterRollback(TransactionExecution execution, @Nullable Throwable failure) {
        Transaction present = innermost();
        // Before Spring 6.2 a synchronization hears nothing of savepoints.
        if (present != null && execution.isNested()) {
            present.forgetFills();
        }
    }

    /** The value that this thread may be given. A transaction must not be given what it has replaced. */
    @Nullable
    Kept lookUp(Shelf shelf, String storeKey) {
        Kept held = null;
        for (Transaction each = innermost(); each != null; each = each.enclosing) {
            if (each.hasEvicted(shelf.prefix, storeKey)) {
                return null;
            }
            if (held == null && !each.isSuspended()) {
                held = each.fills.get(storeKey);
            }
        }
        return held != null ? held : contents.get(shelf, storeKey);
    }

    /** Notes a miss. Null if what the thread reads now can never be kept. */
    @Nullable
    Miss miss(Shelf shelf, Object key, String storeKey) {
        HeldFills holder = null;
        for (Transaction each = adopted(); each != null; each = each.enclosing) {
            if (each.isOpen() && !each.isReadOnly) {
                holder = each.fills;
            }
        }
        Moment began = oldestView();
        return began == null || Objects.equals(getCurrentTransactionIsolationLevel(), ISOLATION_READ_UNCOMMITTED)
                ? null
                : new Miss(contents, new Fill(shelf, key, storeKey, began), holder);
    }

    /** Gives the evictions to each transaction that a write may go to now. Returns whether there is any. */
    boolean join(Evictions evictions) {
        boolean isJoined = false;
        for (Transaction each = adopted(); each != null; each = each.enclosing) {
            if (each.takesWrites()) {
                each.add(evictions);
                isJoined = true;
            }
        }
        return isJoined;
    }

    long commitsInside() {
        Transaction present = innermost();
        return present == null ? 0 : present.commitsInside();
    }

    /**
     * A snapshot or a persistence context answers with what it saw first, so a load is as old as they are. One that is
     * bound outside any transaction, as by "open in view", is no older than the request.
     */
    private @Nullable Moment oldestView() {
        Transaction outermost = innermost();
        if (outermost == null) {
            boolean isBound = getResourceMap().values().stream().anyMatch(ResourceHolder.class::isInstance);
            return isBound ? request.get() : contents.now();
        }
        while (outermost.enclosing != null) {
            outermost = outermost.enclosing;
        }
        return outermost.began;
    }

    private @Nullable Transaction innermost() {
        Transaction present = innermost.get();
        while (present != null && present.isGone()) {
            present = present.enclosing;
        }
        return present;
    }

    /** The innermost, which may be one whose beginning was not heard, since its manager is not a bean. */
    private @Nullable Transaction adopted() {
        Transaction present = innermost();
        boolean isUnheard =
                (present == null || present.isSuspended()) && isActualTransactionActive() && isSynchronizationActive();
        return isUnheard ? push(request.get(), List.of(), null) : present;
    }

    private @Nullable Consumer<Set<Eviction>> touchesOn(List<Object> resources) {
        StoreDatabase store = database;
        Object resource = store == null ? null : store.boundResource();
        return store == null || resource == null || !resources.contains(resource)
                ? null
                : evictions -> store.touch(resource, evictions);
    }

    private Transaction push(
            @Nullable Moment began, List<Object> resources, @Nullable Consumer<Set<Eviction>> touches) {
        Transaction transaction = new Transaction(innermost(), began, resources, touches, contents, evictor);
        innermost.set(transaction);
        registerSynchronization(transaction);
        registerSynchronization(new TransactionSynchronization() {
            @Override
            public void afterCompletion(int status) {
                // A pooled thread must not hold on to its last transaction.
                if (innermost() == null) {
                    innermost.remove();
                }
            }
        });
        return transaction;
    }
}
