package io.evenkeel;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/**
 * A bounded, read-through cache whose values never outlive a change to what they were built from, even one that lands
 * while they are being loaded.
 *
 * <p>Readers that miss together share a load. Absence is cached, and failures are not. While the client is out of step,
 * every read calls the loader and nothing is kept. Keys need {@code equals} and {@code hashCode}.
 *
 * <p>A loader's unchecked exception reaches the reader as it is, and a checked one as the cause of an
 * {@link UnavailableException}.
 */
public final class LoadingCache<K, V> implements AutoCloseable {
    private final Replica replica;
    private final Reads reads;
    private final CacheContents<K, V> contents;
    private final CacheLoads<K, V> loads;
    private final int batch;
    private final LongAdder hits = new LongAdder();
    private final LongAdder misses = new LongAdder();

    LoadingCache(Replica replica, Reads reads, CacheContents<K, V> contents, CacheLoads<K, V> loads, int batch) {
        this.replica = replica;
        this.reads = reads;
        this.contents = contents;
        this.loads = loads;
        this.batch = batch;
    }

    /** The value for {@code key}, or null if there is none. A hit takes one clock read, and allocates nothing. */
    public @Nullable V get(K key) {
        CacheContents.Kept<K, V> kept = hit(key);
        return kept != null ? kept.value : loads.load(List.of(key)).get(key);
    }

    /**
     * As {@link #get(Object)}, once the client is as fresh as asked. If it cannot become so, the loader is called.
     *
     * @throws UnknownVersionException if a version is asked for that the store does not know
     */
    public @Nullable V get(K key, Freshness freshness) {
        try {
            reads.read(freshness);
        } catch (StaleException | UnavailableException | TimeoutException | IncompatibleException notFresh) {
            misses.increment();
            return loads.loadUnkept(List.of(key)).get(key);
        }
        return get(key);
    }

    /** The values for {@code keys}, in their order. Keys with no value are left out. */
    public Map<K, V> getAll(Iterable<? extends K> keys) {
        Map<K, @Nullable V> values = new LinkedHashMap<>();
        List<K> missed = new ArrayList<>();
        for (K key : keys) {
            if (!values.containsKey(key)) {
                CacheContents.Kept<K, V> kept = hit(key);
                values.put(key, kept == null ? null : kept.value);
                if (kept == null) {
                    missed.add(key);
                }
            }
        }
        for (int from = 0; from < missed.size(); from += Math.min(batch, missed.size())) {
            List<K> some = missed.subList(from, from + Math.min(batch, missed.size() - from));
            Map<K, V> loaded = loads.load(some);
            some.forEach(key -> values.put(key, loaded.get(key)));
        }
        values.values().removeIf(Objects::isNull);
        return Collections.unmodifiableMap(values);
    }

    /** The counts so far. */
    public CacheStats stats() {
        return new CacheStats(hits.sum(), misses.sum(), loads.count(), contents.invalidations(), contents.size());
    }

    /** Drops all values, and lets the client forget this cache. Later reads call the loader. It is optional. */
    @Override
    public void close() {
        replica.unlisten(contents);
        replica.runLocked(contents::close);
    }

    private CacheContents.@Nullable Kept<K, V> hit(K key) {
        long now = replica.now();
        // The view comes first: a value that is found after it has survived every change up to that view.
        CacheContents.Kept<K, V> kept = replica.view().isInStepAt(now) ? contents.get(key, now) : null;
        (kept != null ? hits : misses).increment();
        return kept;
    }
}
