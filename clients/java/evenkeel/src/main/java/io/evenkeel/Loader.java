package io.evenkeel;

import org.jspecify.annotations.Nullable;

/** Loads one value for a {@link LoadingCache}, on the reader's thread. */
@FunctionalInterface
public interface Loader<K, V> {
    /**
     * Reads from the primary, and names the value's dependencies at any point before it returns.
     *
     * @return the value, or null if there is none. That is cached too
     */
    @Nullable
    V load(K key, Dependencies dependencies) throws Exception;
}
