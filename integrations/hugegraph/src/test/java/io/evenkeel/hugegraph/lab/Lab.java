package io.evenkeel.hugegraph.lab;

import io.evenkeel.lab.Report;
import java.time.Duration;
import java.util.Deque;

/** Runs real clusters, with and without the jar. The script {@code lab} starts it in a network namespace of its own. */
public final class Lab {
    private Lab() {}

    public static void main(String[] arguments) {
        Report.exitAfter(arguments, Lab::run);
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
