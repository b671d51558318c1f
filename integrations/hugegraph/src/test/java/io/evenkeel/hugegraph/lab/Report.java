package io.evenkeel.hugegraph.lab;

import java.util.Locale;

/** Prints each finding as it is made, and remembers whether any fell short. */
final class Report {
    private static volatile boolean hasFailed;

    private Report() {}

    static void check(boolean holds, String format, Object... values) {
        hasFailed |= !holds;
        System.out.println((holds ? "ok    " : "FAIL  ") + String.format(Locale.ROOT, format, values));
    }

    static void say(String format, Object... values) {
        System.out.println("      " + String.format(Locale.ROOT, format, values));
    }

    static boolean hasFailed() {
        return hasFailed;
    }
}
