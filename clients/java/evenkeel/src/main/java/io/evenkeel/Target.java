package io.evenkeel;

/** A key, or all the keys under a prefix. */
final class Target {
    final String text;
    final boolean isPrefix;

    Target(String text, boolean isPrefix) {
        this.text = text;
        this.isPrefix = isPrefix;
    }

    static Target key(String key) {
        return new Target(Keys.key(key), false);
    }

    static Target prefix(String prefix) {
        return new Target(Keys.prefix(prefix), true);
    }

    Commit touch() {
        return isPrefix ? Commit.create().touchPrefix(text) : Commit.create().touch(text);
    }
}
