package io.evenkeel.hugegraph;

import static java.util.Objects.requireNonNull;

import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelBuilder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One client, and so one engine, for all the graphs that meet in a store. */
final class Clients {
    static final String ROOT = "hugegraph/";

    private static final Map<List<?>, Clients> BY_STORE = new ConcurrentHashMap<>();

    private final EvenkeelBuilder builder;
    private @Nullable Evenkeel client;
    private int users;

    private Clients(StoreAddress store, Settings settings) {
        builder = Evenkeel.builder(store.url)
                .credentials(store.user, store.password)
                .namespace(settings.namespace())
                .lease(settings.lease())
                .retention(settings.retention())
                // Its commits only pass news on, and undoing one would put the servers out of step with the graph.
                .history(false)
                .mirror(ROOT);
        settings.serverId.ifPresent(builder::name);
    }

    static Clients of(StoreAddress store, Settings settings) {
        List<?> key = Arrays.asList(store.url, store.user, store.password, settings.namespace(), settings.lease());
        return BY_STORE.computeIfAbsent(key, unused -> new Clients(store, settings));
    }

    /** It may start a process, so it is for a background thread. Each call that returns needs a {@link #release}. */
    synchronized Evenkeel acquire() {
        if (client == null) {
            client = builder.start();
        }
        users++;
        return client;
    }

    synchronized void release() {
        if (--users == 0) {
            requireNonNull(client).close();
            client = null;
        }
    }
}
