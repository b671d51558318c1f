package io.evenkeel.phoenix.lab;

import io.evenkeel.lab.Hbase;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Runs a real HBase and its clients. The script {@code lab} starts it in a network namespace of its own. */
public final class Lab {
    private Lab() {}

    public static void main(String[] arguments) {
        Report.exitAfter(arguments, (command, rest) -> {
            if (!List.of("faults", "test", "indexes", "bench").contains(command)) {
                throw new IllegalArgumentException("there is no command called " + command + "; see the script's head");
            }
            boolean isQuick = !command.equals("bench");
            CompletableFuture<Client> first = Wait.aside(() -> new Client("a", isQuick));
            Hbase.start("phoenix", Client.JVM_OPTIONS, Client.WAL_CODEC);
            Client a = first.join();
            Client b = new Client("b", isQuick);
            // The first connection makes Phoenix's own tables.
            a.plain();
            if (command.equals("indexes")) {
                new Indexes(a, b).run();
            } else if (command.equals("bench")) {
                Bench.run(a, b);
            } else {
                Faults.run(a, b);
            }
            if (command.equals("test")) {
                new Cases(a, b).run();
                new Mishaps(a, b).run();
            }
        });
    }

    /** DDL mostly sleeps, so work on separate tables runs side by side. */
    static void together(List<Runnable> tasks) {
        CompletableFuture.allOf(tasks.stream()
                        .map(task -> CompletableFuture.runAsync(task, work -> new Thread(work).start()))
                        .toArray(CompletableFuture[]::new))
                .join();
    }
}
