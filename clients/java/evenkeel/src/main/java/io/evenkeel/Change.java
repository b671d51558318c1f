package io.evenkeel;

import java.util.Locale;

/** News that a key or a prefix changed. It carries no value: read that from a snapshot. */
public final class Change {
    /** What happened. */
    public enum Kind {
        PUT,
        DELETE,
        DELETE_PREFIX,
        /** Data that lives elsewhere changed at the key. */
        TOUCH,
        /** Data that lives elsewhere changed, anywhere under the prefix. */
        TOUCH_PREFIX;

        String wireName() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final Kind kind;
    private final String key;

    Change(Kind kind, String key) {
        this.kind = kind;
        this.key = key;
    }

    Change(Json json) {
        this(Kind.valueOf(json.text("op").toUpperCase(Locale.ROOT)), json.text("key"));
    }

    /** What happened. */
    public Kind kind() {
        return kind;
    }

    /** The key, or the prefix if {@link #isPrefix}. */
    public String key() {
        return key;
    }

    /** Whether the change concerns everything under {@link #key}. */
    public boolean isPrefix() {
        return kind == Kind.DELETE_PREFIX || kind == Kind.TOUCH_PREFIX;
    }

    /** Whether this change concerns {@code key}, by name or by a prefix of it. */
    public boolean affects(String key) {
        return isPrefix() ? key.startsWith(this.key) : key.equals(this.key);
    }

    /** Whether this change may concern any key under {@code prefix}. */
    public boolean affectsPrefix(String prefix) {
        return key.startsWith(prefix) || (isPrefix() && prefix.startsWith(key));
    }

    Target target() {
        return new Target(key, isPrefix());
    }

    /** The operation and the key, such as {@code touch plans/7}. */
    @Override
    public String toString() {
        return kind.wireName() + " " + key;
    }
}
