package io.evenkeel.hugegraph.lab;

import com.google.common.base.Throwables;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/** Runs real clusters, with and without the jar. The script {@code lab} starts it in a network namespace of its own. */
public final class Lab {
    private Lab() {}

    public static void main(String[] arguments) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(Child::killAll));
        Deque<String> rest = new ArrayDeque<>(List.of(arguments));
        String command = rest.isEmpty() ? "faults" : rest.pop();
        int status = 1;
        try {
            run(command, rest);
            status = Report.hasFailed() ? 1 : 0;
        } catch (Exception | AssertionError failure) {
            System.err.print(Throwables.getStackTraceAsString(failure));
        } finally {
            // HugeGraph's client for PD keeps threads that would hold the JVM open.
            System.exit(status);
        }
    }

    private static void run(String command, Deque<String> rest) throws Exception {
        switch (command) {
            case "faults":
                Faults.run(Backend.start(rest.isEmpty() ? "hstore" : rest.pop()));
                break;
            case "test":
                Cluster cluster = Faults.run(Backend.start(rest.isEmpty() ? "hstore" : rest.pop()));
                new Cases(cluster).run();
                break;
            case "auth":
                Cluster guarded = new Cluster(Backend.start(rest.isEmpty() ? "hstore" : rest.pop()), "guarded", 0);
                Faults.runWithAuthentication(guarded);
                new Cases(guarded).run();
                break;
            case "rounds":
                Rounds.run(rest.isEmpty() ? 200 : Integer.parseInt(rest.pop()));
                break;
            case "storm":
                Storm.run();
                break;
            case "outages":
                Outages.run();
                break;
            case "upgrade":
                Upgrade.run();
                break;
            case "soak":
                Soak.run(Duration.ofMinutes(rest.isEmpty() ? 60 : Integer.parseInt(rest.pop())));
                break;
            case "bench":
                Bench.run();
                break;
            default:
                throw new IllegalArgumentException("there is no command called " + command + "; see the script's head");
        }
    }
}
