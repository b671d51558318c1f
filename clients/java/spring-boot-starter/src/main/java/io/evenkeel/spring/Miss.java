package io.evenkeel.spring;

import org.jspecify.annotations.Nullable;

/** A load that is under way. Its value goes to the cache, or first to the transaction that must commit. */
record Miss(Contents contents, Fill fill, @Nullable HeldFills holder) {
    void fillWith(@Nullable Object value) {
        if (holder == null) {
            contents.keep(fill, value);
        } else {
            holder.add(fill, value);
        }
    }

    /** Whether its value would be as good as a hit for a reader who comes now. */
    boolean mayBeShared() {
        return holder == null && contents.isCurrent(fill);
    }
}
