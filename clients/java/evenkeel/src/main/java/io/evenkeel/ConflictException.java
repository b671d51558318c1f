package io.evenkeel;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A condition did not hold. Nothing was written. Read again and decide again. */
public final class ConflictException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    /** The kinds of condition that a {@link Commit} can have. */
    public enum Failed {
        ABSENT,
        PRESENT,
        VERSION,
        UNCHANGED,
        FENCE
    }

    private final @Nullable Failed failed;
    private final @Nullable String key;

    ConflictException(String message, @Nullable Failed failed, @Nullable String key) {
        super("conflict", message, null);
        this.failed = failed;
        this.key = key;
    }

    /** The condition that did not hold, or one of them. Empty if the cause is a used-up idempotency key. */
    public Optional<Failed> failedCondition() {
        return Optional.ofNullable(failed);
    }

    /** That condition's key or prefix. A fence has none. */
    public Optional<String> key() {
        return Optional.ofNullable(key);
    }
}
