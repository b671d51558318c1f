package io.evenkeel.spring;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.concurrent.atomic.LongAdder;

/** One cache's values, by their keys in the store, and its counts. Only {@link Contents} changes the values. */
final class Shelf {
    final String prefix;
    final Cache<String, Kept> values;
    final LongAdder hits = new LongAdder();
    final LongAdder misses = new LongAdder();
    final LongAdder puts = new LongAdder();
    /** Values that made room or expired. */
    final LongAdder displaced = new LongAdder();

    final LongAdder invalidated = new LongAdder();
    /** The drop that last emptied it. */
    long clearedAt;

    Shelf(String prefix, Caffeine<Object, Object> builder, long clearedAt) {
        this.prefix = prefix;
        this.clearedAt = clearedAt;
        values = builder.executor(Runnable::run)
                .evictionListener((key, value, cause) -> displaced.increment())
                .build();
    }
}
