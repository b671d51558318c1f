package io.evenkeel.spring;

import org.jspecify.annotations.Nullable;

/** One key of the cache at {@code prefix}, as the store names it, or with no key the whole cache. */
record Eviction(String prefix, @Nullable String key) {
    static Eviction whole(String prefix) {
        return new Eviction(prefix, null);
    }
}
