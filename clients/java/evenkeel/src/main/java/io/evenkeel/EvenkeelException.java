package io.evenkeel;

import org.jspecify.annotations.Nullable;

/** A failure. Its class says what to do, and its message names the cause and the remedy. */
public abstract class EvenkeelException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String kind;

    EvenkeelException(String kind, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    /** The kind's name as the HTTP API has it, such as {@code unknown_version}. */
    public final String kind() {
        return kind;
    }

    @Override
    public final String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
