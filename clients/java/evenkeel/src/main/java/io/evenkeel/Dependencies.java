package io.evenkeel;

/** What a value is built from. A put, a delete or a touch of any of it, on any server, drops the value. */
public interface Dependencies {
    /**
     * The value depends on {@code key}.
     *
     * @throws InvalidException if that is not a key, since no change could ever name it
     */
    Dependencies key(String key);

    /** The value depends on every key under {@code prefix}. */
    Dependencies prefix(String prefix);

    /** The value is built from nothing that changes. A cache keeps no value whose loader has said nothing at all. */
    Dependencies none();
}
