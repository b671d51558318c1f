package io.evenkeel.spring;

import org.jspecify.annotations.Nullable;

/** A cache as one call of a {@code @Cacheable} method sees it. Its put, on whatever thread, is the end of its miss. */
final class FillingCache extends EvenkeelCache {
    private volatile @Nullable Miss miss;

    FillingCache(EvenkeelCache cache) {
        super(cache);
    }

    @Override
    public @Nullable ValueWrapper get(Object key) {
        ValueWrapper kept = super.get(key);
        if (kept == null) {
            miss = miss(key);
        }
        return kept;
    }

    @Override
    public void put(Object key, @Nullable Object value) {
        Miss begun = miss;
        if (begun != null) {
            begun.fillWith(value);
        }
    }
}
