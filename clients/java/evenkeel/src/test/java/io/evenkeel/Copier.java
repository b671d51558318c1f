package io.evenkeel;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/** A reconciler that copies entries to a map, and fails on the keys that it is told to. */
final class Copier implements Reconciler {
    final Map<String, String> copies = new ConcurrentHashMap<>();
    private final Predicate<String> fails;

    Copier(Predicate<String> fails) {
        this.fails = fails;
    }

    @Override
    public void apply(String key, Entry entry) throws IOException {
        if (fails.test(key)) {
            throw new IOException("the disk is full");
        }
        copies.put(key, entry.string());
    }

    @Override
    public void remove(String key) {
        copies.remove(key);
    }

    @Override
    public boolean isInPlace(String key) {
        return copies.containsKey(key);
    }
}
