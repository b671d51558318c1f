package io.evenkeel.spring;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The values that a transaction which may write has loaded. They may show writes that will never commit, so until then
 * only that transaction sees them. A future may bring one on any thread, even after the end.
 */
final class HeldFills {
    private static final int MOST_HELD = 10_000;

    private enum State {
        HOLDING,
        RELEASED,
        DISCARDED
    }

    private record Held(Fill fill, @Nullable Object value) {}

    private final Contents contents;
    private final Map<String, Held> held = new HashMap<>();
    private State state = State.HOLDING;

    HeldFills(Contents contents) {
        this.contents = contents;
    }

    synchronized void add(Fill fill, @Nullable Object value) {
        if (state == State.RELEASED) {
            contents.keep(fill, value);
        } else if (state == State.HOLDING && held.size() < MOST_HELD) {
            held.put(fill.storeKey(), new Held(fill, value));
        }
    }

    synchronized @Nullable Kept get(String storeKey) {
        Held found = held.get(storeKey);
        return found != null && contents.isCurrent(found.fill())
                ? new Kept(found.fill().key(), found.value())
                : null;
    }

    synchronized void release() {
        if (state == State.HOLDING) {
            state = State.RELEASED;
            held.values().forEach(each -> contents.keep(each.fill(), each.value()));
            held.clear();
        }
    }

    synchronized void discard() {
        state = State.DISCARDED;
        held.clear();
    }
}
