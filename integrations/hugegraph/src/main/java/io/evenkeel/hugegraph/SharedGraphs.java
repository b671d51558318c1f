package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.config.HugeConfig;
import org.jspecify.annotations.Nullable;

/** The graphs of this process that Evenkeel is attached to. */
final class SharedGraphs {
    /** With authentication on, a graph is also here under its proxy. Empty for one that is left alone. */
    private static final Map<HugeGraph, Optional<SharedGraph>> BY_GRAPH = new ConcurrentHashMap<>();

    private static volatile Settings serverSettings = Settings.ofProcess();

    private SharedGraphs() {}

    static void configure(HugeConfig server) {
        serverSettings = Settings.ofServer(server);
    }

    static Settings serverSettings() {
        return serverSettings;
    }

    static Optional<SharedGraph> of(@Nullable HugeGraph graph) {
        return graph == null ? Optional.empty() : BY_GRAPH.getOrDefault(graph, Optional.empty());
    }

    static Optional<SharedGraph> attach(HugeGraph graph, HugeGraphParams params) {
        return BY_GRAPH.computeIfAbsent(graph, unused -> decide(params));
    }

    static void addProxy(HugeGraph graph, HugeGraph proxy) {
        of(graph).ifPresent(shared -> BY_GRAPH.put(proxy, Optional.of(shared)));
    }

    static void detach(HugeGraph graph) {
        Optional<SharedGraph> attached = of(graph);
        BY_GRAPH.remove(graph);
        attached.ifPresent(shared -> {
            BY_GRAPH.values().removeIf(attached::equals);
            shared.close();
        });
    }

    private static Optional<SharedGraph> decide(HugeGraphParams params) {
        HugeConfig config = params.configuration();
        Settings settings = serverSettings.with(config);
        if (!StoreAddress.isShared(config) || !settings.isEnabled()) {
            LOG.info("Evenkeel leaves graph '{}' alone", params.name());
            return Optional.empty();
        }
        Optional<StoreAddress> store = StoreAddress.of(config, settings);
        if (store.isEmpty()) {
            LOG.warn(
                    "Graph '{}' can serve a stale schema, since its backend is no store for Evenkeel. Give every"
                            + " server the same evenkeel.store",
                    params.name());
            return Optional.empty();
        }
        Background.start();
        LOG.info("Evenkeel keeps the schema of graph '{}' in step", params.name());
        return Optional.of(new SharedGraph(params, store.get(), settings));
    }
}
