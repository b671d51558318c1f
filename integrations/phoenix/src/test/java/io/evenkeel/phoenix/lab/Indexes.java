package io.evenkeel.phoenix.lab;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;

/** An index that is made while another client writes without pause must equal its table. */
final class Indexes {
    private final Client a;
    private final Client b;

    Indexes(Client a, Client b) {
        this.a = a;
        this.b = b;
    }

    void run() {
        for (IndexKind kind : IndexKind.values()) {
            make(kind, "STEADY_" + kind, false);
            make(kind, "FROZEN_" + kind, true);
        }
    }

    private void make(IndexKind kind, String table, boolean freezes) {
        Session maker = a.ours().run(kind.makeTable(table));
        Session writer = b.ours();
        LongSupplier commits =
                () -> writer.call("write", Map.of("table", table, "immutable", kind == IndexKind.IMMUTABLE))
                        .asLong();
        Wait.until("writes", () -> commits.getAsLong() > 300);
        if (freezes) {
            b.child.signalAll("STOP");
        }
        maker.run(kind.makeIndex(table));
        b.child.signalAll("CONT");
        long whenMade = commits.getAsLong();
        Wait.until("more writes", () -> commits.getAsLong() > whenMade + 100);
        List<String> failures = Api.texts(writer.call("stop", Map.of()));
        int remedies = kind.mend(maker, table, String.join(";", failures));
        long differences = IndexKind.differences(maker, table);
        Report.check(
                differences == 0 && (freezes || failures.isEmpty()),
                "%s: %d rows differ, after %d commits, %d failures and %d statements of remedy",
                table,
                differences,
                whenMade + 100,
                failures.size(),
                remedies);
        failures.stream().distinct().limit(3).forEach(failure -> Report.say("%s", failure));
    }
}
