package io.evenkeel.gravitino;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.evenkeel.Change;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Knows which entries of another cache were loaded since the last reset. The authorizer reloads a role when the time on
 * its row moves forward, and a restore moves that back.
 */
final class SinceReset implements Listener {
    private static final int MOST_KEYS = 1_000_000;
    /** Most lookups are hits, and are never followed by a put. */
    private static final int MOST_OPEN_LOOKUPS = 10_000;

    private final AtomicLong resets = new AtomicLong();
    private final Cache<Object, Long> loadedAfter =
            Caffeine.newBuilder().maximumSize(MOST_KEYS).build();
    /** A load may have begun at this thread's first lookup. */
    private final ThreadLocal<Map<Object, Long>> lookups = ThreadLocal.withInitial(HashMap::new);

    boolean lookUp(Object key) {
        Long now = resets.get();
        if (lookups.get().size() >= MOST_OPEN_LOOKUPS) {
            lookups.remove();
        }
        lookups.get().putIfAbsent(key, now);
        return now.equals(loadedAfter.getIfPresent(key));
    }

    void loaded(Object key) {
        Long began = lookups.get().remove(key);
        loadedAfter.put(key, began == null ? resets.get() : began);
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {}

    @Override
    public void onReset(Snapshot next) {
        resets.incrementAndGet();
    }
}
