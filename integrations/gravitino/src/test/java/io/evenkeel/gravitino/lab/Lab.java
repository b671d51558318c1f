package io.evenkeel.gravitino.lab;

import io.evenkeel.lab.Report;
import java.time.Duration;

/** Runs real Gravitino servers. The script {@code lab} starts it, with a database, in a network namespace of its own. */
public final class Lab {
    private Lab() {}

    public static void main(String[] arguments) {
        Report.exitAfter(arguments, (command, rest) -> {
            switch (command) {
                case "faults":
                    Faults.run();
                    break;
                case "test":
                    new Cases(Faults.run()).run();
                    Rights.run();
                    break;
                case "soak":
                    Soak.run(Duration.ofMinutes(rest.isEmpty() ? 10 : Integer.parseInt(rest.pop())));
                    break;
                case "bench":
                    Bench.run();
                    break;
                default:
                    throw new IllegalArgumentException(
                            "there is no command called " + command + "; see the script's head");
            }
        });
    }
}
