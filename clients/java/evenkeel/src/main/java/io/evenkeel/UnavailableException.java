package io.evenkeel;

/** The store or the engine cannot be reached for now. Nothing was written. Retry. */
public final class UnavailableException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    UnavailableException(String message) {
        super("unavailable", message, null);
    }

    UnavailableException(String message, Throwable cause) {
        super("unavailable", message, cause);
    }
}
