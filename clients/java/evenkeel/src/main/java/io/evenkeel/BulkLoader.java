package io.evenkeel;

import java.util.Map;

/** Loads many values for a {@link LoadingCache} in one call, on the reader's thread. */
@FunctionalInterface
public interface BulkLoader<K, V> {
    /**
     * Reads from the primary, and names the dependencies of every key, those with no value too.
     *
     * @param keys the keys to load, each with its own dependencies
     * @return the values. A key that is left out has none, and that is cached too
     */
    Map<K, V> load(Map<K, Dependencies> keys) throws Exception;
}
