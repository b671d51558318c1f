package io.evenkeel.phoenix;

import io.evenkeel.Evenkeel;
import io.evenkeel.integration.Options;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** This process's part in one HBase cluster. Like Phoenix's own services, it lasts until the process ends. */
final class Cluster {
    private static final Map<List<String>, Cluster> BY_STORE = new ConcurrentHashMap<>();

    final Evenkeel client;
    final Definitions definitions;
    final CatalogLook look;

    private Cluster(String store, Options options) {
        Duration lookInterval = options.seconds("look_interval", 5);
        client = options.client(store).start();
        definitions = new Definitions(client);
        client.listen(definitions);
        look = new CatalogLook(client, lookInterval);
        // Or the others' next DDL would wait out this client's lease.
        Runtime.getRuntime().addShutdownHook(new Thread(this::leave, "evenkeel-leave"));
    }

    /** The first connection's options count. */
    static Cluster at(String store, Options options) {
        return BY_STORE.computeIfAbsent(List.of(store, options.namespace()), unused -> new Cluster(store, options));
    }

    private void leave() {
        look.stop();
        client.close();
    }
}
