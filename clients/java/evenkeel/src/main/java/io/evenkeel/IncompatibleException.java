package io.evenkeel;

/** The store or the engine cannot be used as it is, as with a wrong password. An operator must act. */
public final class IncompatibleException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    IncompatibleException(String message) {
        super("incompatible", message, null);
    }

    IncompatibleException(String message, Throwable cause) {
        super("incompatible", message, cause);
    }
}
