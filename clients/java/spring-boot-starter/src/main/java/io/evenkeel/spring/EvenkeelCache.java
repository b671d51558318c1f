package io.evenkeel.spring;

import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.cache.Cache;

/**
 * A cache, as the application gets it from the manager.
 *
 * <p>A bare {@code put} does not tell whether its value was read or written, nor when. So it evicts everywhere and keeps
 * nothing, which is right for both. Annotated methods get a subclass for each call, which knows more.
 */
class EvenkeelCache implements Cache {
    final Shelf shelf;
    private final String name;
    private final Contents contents;
    private final Transactions transactions;
    private final Evictor evictor;
    private final SharedLoads loads;
    private final AtomicBoolean hasWarned;

    EvenkeelCache(String name, Shelf shelf, Contents contents, Transactions transactions, Evictor evictor) {
        this.name = name;
        this.shelf = shelf;
        this.contents = contents;
        this.transactions = transactions;
        this.evictor = evictor;
        loads = new SharedLoads();
        hasWarned = new AtomicBoolean();
    }

    EvenkeelCache(EvenkeelCache cache) {
        name = cache.name;
        shelf = cache.shelf;
        contents = cache.contents;
        transactions = cache.transactions;
        evictor = cache.evictor;
        loads = cache.loads;
        hasWarned = cache.hasWarned;
    }

    @Override
    public String getName() {
        return name;
    }

    /** For looking at only, since a write to it would reach no other instance. */
    @Override
    public Object getNativeCache() {
        return Collections.unmodifiableMap(shelf.values.asMap());
    }

    @Override
    public @Nullable ValueWrapper get(Object key) {
        return lookUp(key);
    }

    @Override
    public <T> @Nullable T get(Object key, @Nullable Class<T> type) {
        ValueWrapper kept = get(key);
        Object value = kept == null ? null : kept.get();
        if (value != null && type != null && !type.isInstance(value)) {
            throw new IllegalStateException("the value in the cache " + name + " is a "
                    + value.getClass().getName() + " and not a " + type.getName());
        }
        return cast(value);
    }

    @Override
    public <T> @Nullable T get(Object key, Callable<T> loader) {
        Kept kept = lookUp(key);
        if (kept != null) {
            return cast(kept.value());
        }
        Miss miss = miss(key);
        try {
            return miss == null ? loader.call() : cast(loads.load(miss, loader));
        } catch (Exception failure) {
            if (failure instanceof InterruptedException) {
                Thread.currentThread().interrupt();
                // Spring passes on only an unchecked cause.
                throw new ValueRetrievalException(key, loader, new IllegalStateException("interrupted", failure));
            }
            throw new ValueRetrievalException(key, loader, failure);
        }
    }

    @Override
    public @Nullable CompletableFuture<?> retrieve(Object key) {
        ValueWrapper kept = get(key);
        return kept == null ? null : CompletableFuture.completedFuture(kept);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T> CompletableFuture<T> retrieve(Object key, Supplier<CompletableFuture<T>> loader) {
        Kept kept = lookUp(key);
        if (kept != null) {
            return CompletableFuture.completedFuture(cast(kept.value()));
        }
        Miss miss = miss(key);
        return miss == null ? loader.get() : (CompletableFuture<T>) loads.loadAsync(miss, loader);
    }

    @Override
    public void put(Object key, @Nullable Object value) {
        if (!hasWarned.getAndSet(true)) {
            LogFactory.getLog(EvenkeelCache.class)
                    .warn("Cache.put on " + name + " evicts the key everywhere and keeps nothing, since its value may"
                            + " be out of date; to fill the cache, use @Cacheable or Cache.get(key, loader)");
        }
        evict(key);
    }

    @Override
    public void evict(Object key) {
        submit(new Eviction(shelf.prefix, storeKey(key)), false);
    }

    @Override
    public boolean evictIfPresent(Object key) {
        String storeKey = storeKey(key);
        boolean wasPresent = shelf.values.asMap().containsKey(storeKey);
        evictAtOnce(new Eviction(shelf.prefix, storeKey));
        return wasPresent;
    }

    @Override
    public void clear() {
        submit(Eviction.whole(shelf.prefix), false);
    }

    @Override
    public boolean invalidate() {
        boolean hadValues = !shelf.values.asMap().isEmpty();
        evictAtOnce(Eviction.whole(shelf.prefix));
        return hadValues;
    }

    void submit(Eviction eviction, boolean isUnconditional) {
        Evictions evictions = new Evictions();
        evictions.add(eviction, isUnconditional);
        if (!transactions.join(evictions)) {
            evictor.send(evictions.all(), Map.of());
        }
    }

    final @Nullable Miss miss(Object key) {
        return transactions.miss(shelf, key, storeKey(key));
    }

    private void evictAtOnce(Eviction eviction) {
        contents.drop(Set.of(eviction));
        submit(eviction, true);
    }

    private @Nullable Kept lookUp(Object key) {
        Kept kept = transactions.lookUp(shelf, storeKey(key));
        boolean isHit = kept != null && kept.isFor(key);
        (isHit ? shelf.hits : shelf.misses).increment();
        return isHit ? kept : null;
    }

    private String storeKey(Object key) {
        return CacheKeys.storeKey(shelf.prefix, key);
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <T> @Nullable T cast(@Nullable Object value) {
        return (T) value;
    }
}
