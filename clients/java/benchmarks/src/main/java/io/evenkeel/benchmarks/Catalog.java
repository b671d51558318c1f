package io.evenkeel.benchmarks;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import java.util.Locale;

/** The data of the lab's benchmarks: 5,000 entries, each 200 bytes of JSON. */
final class Catalog {
    private static final int ENTRIES = 5000;
    private static final int MOST_OPERATIONS = 1000;

    private Catalog() {}

    static String key(int number) {
        return String.format(Locale.ROOT, "graphs/g1/labels/%06d", number);
    }

    static String value(int edition) {
        return String.format(Locale.ROOT, "{\"edition\":\"%08d\",\"properties\":\"%s\"}", edition, "p".repeat(162));
    }

    /** Writes edition 0 of every entry. */
    static void seed(Evenkeel keel) {
        for (int first = 0; first < ENTRIES; first += MOST_OPERATIONS) {
            Commit commit = Commit.create();
            for (int number = first; number < first + MOST_OPERATIONS; number++) {
                commit.put(key(number), value(0));
            }
            keel.commit(commit);
        }
    }
}
