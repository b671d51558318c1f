package io.evenkeel.spring;

import org.jspecify.annotations.Nullable;

/** A cache as one call of a {@code @CacheEvict} or {@code @CachePut} method sees it. */
final class EvictingCache extends EvenkeelCache {
    private final EvictingCall call;

    EvictingCache(EvenkeelCache cache, EvictingCall call) {
        super(cache);
        this.call = call;
    }

    /** The value is not kept: another instance's later write could not be told from the news of this one. */
    @Override
    public void put(Object key, @Nullable Object value) {
        evict(key);
    }

    @Override
    void submit(Eviction eviction, boolean isUnconditional) {
        if (!call.add(eviction, isUnconditional)) {
            super.submit(eviction, isUnconditional);
        }
    }
}
