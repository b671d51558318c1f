package io.evenkeel;

/** A listener's place with a client. */
public interface Registration extends AutoCloseable {
    /** Once this returns, the listener is not running on another thread, and will not be called again. */
    @Override
    void close();
}
