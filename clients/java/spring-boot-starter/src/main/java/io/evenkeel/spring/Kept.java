package io.evenkeel.spring;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.cache.Cache;

/** A cached value, which may be null, with the application's own key for it. */
record Kept(Object key, @Nullable Object value) implements Cache.ValueWrapper {
    @Override
    public @Nullable Object get() {
        return value;
    }

    boolean isFor(Object other) {
        return Objects.deepEquals(key, other);
    }
}
