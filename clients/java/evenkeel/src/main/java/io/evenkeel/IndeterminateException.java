package io.evenkeel;

/** The commit was sent, and no answer came. Read to find out, or retry with the same idempotency key. */
public final class IndeterminateException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    IndeterminateException(String message) {
        super("indeterminate", message, null);
    }
}
