package io.evenkeel;

/** The version is from another namespace, or from a history that the store has lost. Forget it. */
public final class UnknownVersionException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    UnknownVersionException(String message) {
        super("unknown_version", message, null);
    }
}
