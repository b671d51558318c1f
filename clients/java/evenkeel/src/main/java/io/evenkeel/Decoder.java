package io.evenkeel;

/**
 * Turns a value's bytes into an object, with a library of your choice.
 *
 * <p>An entry remembers the result for each decoder instance, so keep yours in a constant. All threads share the
 * result, so it should be immutable.
 */
@FunctionalInterface
public interface Decoder<T> {
    /** Decodes {@code value}, which is a copy. It must not give null. */
    T decode(byte[] value) throws Exception;
}
