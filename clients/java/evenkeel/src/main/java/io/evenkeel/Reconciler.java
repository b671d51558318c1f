package io.evenkeel;

/**
 * Keeps something local, such as an open graph or a connection pool, in step with each entry under a prefix.
 *
 * <p>Calls run on the client's threads, and may use the client. Calls for one key never overlap, and always get its
 * newest entry, so versions may be skipped. A call that fails is tried again with back-off, for ever, and delays no
 * other key. Each must be safe to repeat.
 */
public interface Reconciler {
    /** Makes the local thing match {@code entry}, whether or not it exists yet. */
    void apply(String key, Entry entry) throws Exception;

    /** Removes the local thing, of which a failed {@link #apply} may have left a part or nothing. */
    void remove(String key) throws Exception;

    /** Whether what {@link #apply} made is still there. A slow sweep asks, and applies again what is not. */
    default boolean isInPlace(String key) throws Exception {
        return true;
    }
}
