package io.evenkeel;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** A map from keys and prefixes, which finds all that share a key with a given one. Not thread-safe. */
final class TargetMap<V> {
    private final TreeMap<String, V> keys = new TreeMap<>();
    private final TreeMap<String, V> prefixes = new TreeMap<>();

    /** The half that holds targets of this one's kind, by their text. */
    Map<String, V> like(Target target) {
        return target.isPrefix ? prefixes : keys;
    }

    int size() {
        return keys.size() + prefixes.size();
    }

    void clear() {
        keys.clear();
        prefixes.clear();
    }

    List<V> overlapping(Target target) {
        List<V> found = new ArrayList<>();
        addEnclosing(target.text, found);
        V exact = keys.get(target.text);
        if (exact != null) {
            found.add(exact);
        }
        if (target.isPrefix) {
            addLonger(keys, target.text, found);
            addLonger(prefixes, target.text, found);
        }
        return found;
    }

    /** Every prefix of the text sorts before it, and is also a prefix of whatever lies between the two. */
    private void addEnclosing(String text, List<V> found) {
        Map.Entry<String, V> before = prefixes.floorEntry(text);
        while (before != null) {
            String candidate = before.getKey();
            if (text.startsWith(candidate)) {
                found.add(before.getValue());
                before = prefixes.lowerEntry(candidate);
            } else {
                int shared = Arrays.mismatch(candidate.toCharArray(), text.toCharArray());
                before = prefixes.floorEntry(text.substring(0, shared));
            }
        }
    }

    private void addLonger(NavigableMap<String, V> map, String prefix, List<V> found) {
        for (Map.Entry<String, V> entry : map.tailMap(prefix, false).entrySet()) {
            if (!entry.getKey().startsWith(prefix)) {
                return;
            }
            found.add(entry.getValue());
        }
    }
}
