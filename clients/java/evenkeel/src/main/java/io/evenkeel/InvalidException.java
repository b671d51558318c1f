package io.evenkeel;

/** The request is malformed or past a limit. Nothing was written. Correct it. */
public final class InvalidException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    InvalidException(String message) {
        super("invalid", message, null);
    }

    InvalidException(String message, Throwable cause) {
        super("invalid", message, cause);
    }
}
