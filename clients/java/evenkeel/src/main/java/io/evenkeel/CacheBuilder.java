package io.evenkeel;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** The settings of a {@link LoadingCache}. Get one from {@link Evenkeel#cache}. Not thread-safe. */
public final class CacheBuilder {
    private final Replica replica;
    private final Reads reads;
    private long maximumSize = 10_000;
    private Duration expiry = Duration.ofHours(1);

    CacheBuilder(Replica replica, Reads reads) {
        this.replica = replica;
        this.reads = reads;
    }

    /** The most values to hold: 10,000 by default. */
    public CacheBuilder maximumSize(long maximumSize) {
        if (maximumSize < 0) {
            throw new InvalidException("the maximum size is negative; give zero or more");
        }
        this.maximumSize = maximumSize;
        return this;
    }

    /**
     * How long after its load began a value is loaded again, however often it is read: 1 h by default. It bounds the
     * harm of a write that nobody recorded.
     */
    public CacheBuilder expireAfterWrite(Duration expiry) {
        if (expiry.isNegative() || expiry.isZero()) {
            throw new InvalidException("the expiry is " + expiry + "; give one above zero");
        }
        this.expiry = expiry;
        return this;
    }

    /** A cache that loads each key by itself. */
    public <K, V> LoadingCache<K, V> build(Loader<K, V> loader) {
        requireNonNull(loader, "loader");
        return build(
                keys -> {
                    Map<K, V> values = new HashMap<>();
                    for (Map.Entry<K, Dependencies> key : keys.entrySet()) {
                        V value = loader.load(key.getKey(), key.getValue());
                        if (value != null) {
                            values.put(key.getKey(), value);
                        }
                    }
                    return values;
                },
                1);
    }

    /** A cache that gives all the misses of a {@link LoadingCache#getAll} to one call. */
    public <K, V> LoadingCache<K, V> buildBulk(BulkLoader<K, V> loader) {
        return build(requireNonNull(loader, "loader"), Integer.MAX_VALUE);
    }

    private <K, V> LoadingCache<K, V> build(BulkLoader<K, V> loader, int batch) {
        CacheContents<K, V> contents = new CacheContents<>(maximumSize, NANOSECONDS.convert(expiry));
        replica.listen(contents);
        return new LoadingCache<>(replica, reads, contents, new CacheLoads<>(replica, contents, loader), batch);
    }
}
