package io.evenkeel.benchmarks;

import io.evenkeel.Change;
import io.evenkeel.Evenkeel;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/**
 * The other JVM. It says when it has started, and then when each change to the catalog's first key can be read. A byte
 * on its standard input makes it catch up.
 */
public final class Peer {
    private Peer() {}

    /** Takes a store's URL and a namespace. */
    public static void main(String[] arguments) throws IOException {
        try (Evenkeel keel =
                Evenkeel.builder(arguments[0]).namespace(arguments[1]).start()) {
            Executor reader = Executors.newSingleThreadExecutor();
            keel.listen(new Listener() {
                @Override
                public void onChanges(List<Change> changes, Snapshot next) {
                    reader.execute(() -> reportArrival(keel, next.revision()));
                }

                @Override
                public void onReset(Snapshot next) {
                    onChanges(List.of(), next);
                }
            });
            System.out.println("started");
            while (System.in.read() >= 0) {
                keel.catchUp();
            }
        }
        System.exit(0);
    }

    /** A listener runs just before its snapshot is published. */
    private static void reportArrival(Evenkeel keel, long revision) {
        while (keel.snapshot().revision() < revision) {
            Thread.onSpinWait();
        }
        Snapshot snapshot = keel.snapshot();
        long arrived = System.nanoTime();
        System.out.println(arrived + " " + snapshot.getString(Catalog.key(0)).orElseThrow());
    }
}
