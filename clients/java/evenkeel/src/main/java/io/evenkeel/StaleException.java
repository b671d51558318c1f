package io.evenkeel;

/** The client cannot vouch for its copy. Retry, read from the source, or accept older data. */
public final class StaleException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    StaleException(String message) {
        super("stale", message, null);
    }
}
