package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;
import static java.util.stream.Collectors.toList;

import com.google.common.util.concurrent.Futures;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.HugeFactory;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.core.GraphManager;
import org.apache.hugegraph.event.EventHub;
import org.apache.hugegraph.util.Events;
import org.apache.tinkerpop.gremlin.structure.util.GraphFactory;

/** The graphs that this server has open for REST and Gremlin. Nothing here touches their data. */
final class OpenGraphs {

    private final GraphManager manager;
    private final EventHub events;

    OpenGraphs(GraphManager manager, EventHub events) {
        this.manager = manager;
        this.events = events;
    }

    static HugeConfig configOf(HugeGraph graph) {
        return (HugeConfig) graph.configuration();
    }

    List<HugeGraph> all() {
        return manager.graphs().stream()
                .map(manager::graph)
                .filter(Objects::nonNull)
                .collect(toList());
    }

    Optional<HugeGraph> find(String name) {
        return all().stream().filter(graph -> graph.name().equals(name)).findAny();
    }

    /** Not by HugeGraph's own way to make a graph, which deletes the data if any step fails. */
    HugeGraph open(HugeConfig config) {
        HugeGraph graph = (HugeGraph) GraphFactory.open(config);
        try {
            if (!graph.backendStoreInfo().exists()) {
                throw new HugeException("The backend of graph '%s' has not been initialised", graph.name());
            }
            graph.serverStarted(manager.globalNodeRoleInfo());
            SharedGraphs.of(graph).ifPresent(shared -> {
                shared.join();
                shared.params.closeTx();
            });
        } catch (RuntimeException failure) {
            release(graph);
            throw failure;
        }
        LOG.info("Opened graph '{}', which another server made", graph.name());
        return graph;
    }

    void bind(HugeGraph graph) {
        Futures.getUnchecked(events.notify(Events.GRAPH_CREATE, graph));
    }

    void close(HugeGraph graph) {
        Futures.getUnchecked(events.notify(Events.GRAPH_DROP, graph));
        release(graph);
        LOG.info("Closed graph '{}', which another server dropped", graph.name());
    }

    private static void release(HugeGraph graph) {
        try {
            graph.close();
        } catch (Exception failure) {
            // HugeGraph complains of every thread that has read the graph, and closes it all the same.
            LOG.debug("Graph '{}' did not close cleanly", graph.name(), failure);
        }
        SharedGraphs.detach(graph);
        HugeFactory.remove(graph);
    }
}
