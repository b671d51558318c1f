package io.evenkeel.hugegraph.lab;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Wait;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Writes vertices to one server without pause, and remembers those that it was told were written. */
final class Writer {
    final List<String> written = Collections.synchronizedList(new ArrayList<>());
    final List<String> refusals = Collections.synchronizedList(new ArrayList<>());

    private final CompletableFuture<?> done;
    private volatile boolean isStopped;

    Writer(Server server, String label, Duration pause) {
        done = Wait.aside(() -> {
            for (int number = 0; !isStopped; number++) {
                String id = label + "-" + server.id + "-" + number;
                try {
                    server.rest.addVertex(label, id, "warm", "x");
                    written.add(id);
                    Wait.pause(pause);
                } catch (Api.Refusal refusal) {
                    refusals.add(refusal.getMessage());
                    Wait.pause(Duration.ofMillis(100));
                } catch (UncheckedIOException isDown) {
                    Wait.pause(Duration.ofMillis(100));
                }
            }
            return null;
        });
    }

    void awaitMore(int count) {
        int before = written.size();
        Wait.until("more writes", () -> written.size() >= before + count);
    }

    void stop() {
        isStopped = true;
        done.join();
    }
}
