package io.evenkeel.lab;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Locale;

/** Prints each finding as it is made, and remembers whether any fell short. */
public final class Report {
    private static volatile boolean hasFailed;

    private Report() {}

    public static void check(boolean holds, String format, Object... values) {
        hasFailed |= !holds;
        System.out.println((holds ? "ok    " : "FAIL  ") + String.format(Locale.ROOT, format, values));
    }

    public static void say(String format, Object... values) {
        System.out.println("      " + String.format(Locale.ROOT, format, values));
    }

    /** Runs the command that the arguments begin with, or else {@code faults}. Then it ends every child, and itself. */
    @SuppressWarnings("CatchAndPrintStackTrace")
    public static void exitAfter(String[] arguments, Commands commands) {
        Runtime.getRuntime().addShutdownHook(new Thread(Child::killAll));
        Deque<String> rest = new ArrayDeque<>(List.of(arguments));
        int status = 1;
        try {
            commands.run(rest.isEmpty() ? "faults" : rest.pop(), rest);
            status = hasFailed ? 1 : 0;
        } catch (Exception | AssertionError | LinkageError failure) {
            failure.printStackTrace();
        } finally {
            // The systems' clients keep threads that would hold the JVM open.
            System.exit(status);
        }
    }

    /** A lab's commands. */
    public interface Commands {
        void run(String command, Deque<String> rest) throws Exception;
    }
}
