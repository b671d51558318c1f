package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import com.google.common.base.CaseFormat;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.backend.cache.CachedGraphTransaction;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.backend.tx.GraphTransaction;
import org.apache.hugegraph.backend.tx.ISchemaTransaction;
import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.config.ServerOptions;
import org.apache.hugegraph.core.GraphManager;
import org.apache.hugegraph.event.EventHub;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.structure.HugeElement;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/** Every call from HugeGraph's classes into the plugin. {@link Weaver} says where each is made. */
public final class Hooks {
    private static volatile Optional<GraphList> graphList = Optional.empty();

    private Hooks() {}

    public static void serverConfigured(HugeConfig server) {
        SharedGraphs.configure(server);
    }

    public static Scope serverStarts(GraphManager manager, HugeConfig server, EventHub events) {
        Settings settings = SharedGraphs.serverSettings();
        OpenGraphs graphs = new OpenGraphs(manager, events);
        if (Release.listsGraphs(server)) {
            LOG.warn("With usePD, Evenkeel keeps schemas in step, and leaves the list of graphs to HugeGraph");
        } else if (settings.isEnabled()) {
            Background.start();
            graphList = GraphList.find(settings, new GraphFiles(Path.of(server.get(ServerOptions.GRAPHS))), graphs);
            graphList.ifPresent(GraphList::retireDropped);
        }
        return failure -> {
            if (failure == null) {
                // A store that cannot be used stops the start-up, which is better than refusing every write.
                graphs.all().forEach(graph -> SharedGraphs.of(graph).ifPresent(SharedGraph::join));
            }
        };
    }

    public static void gremlinStarted() {
        graphList.ifPresent(GraphList::follow);
    }

    public static void serverStops() {
        graphList.ifPresent(GraphList::close);
    }

    public static Scope makesGraph(HugeConfig config) {
        return graphList.map(list -> list.beginMaking(config)).orElse(Scope.NONE);
    }

    public static Scope dropsGraph(HugeGraph graph) {
        return graphList.map(list -> list.beginDropping(graph)).orElse(Scope.NONE);
    }

    /** Null for a graph that keeps HugeGraph's own. */
    public static @Nullable ISchemaTransaction opensSchema(HugeGraph graph, HugeGraphParams params, boolean isClosed) {
        return isClosed
                ? null
                : SharedGraphs.attach(graph, params)
                        .map(SharedGraph::openSchema)
                        .orElse(null);
    }

    public static void graphProxied(HugeGraph graph, HugeGraph proxy) {
        SharedGraphs.addProxy(graph, proxy);
    }

    public static void graphClosed(HugeGraph graph) {
        SharedGraphs.detach(graph);
    }

    public static Scope truncatesGraph(HugeGraph graph) {
        return SharedGraphs.of(graph).map(SharedGraph::beginTruncating).orElse(Scope.NONE);
    }

    public static Scope dropsBackend(HugeGraph graph) {
        return SharedGraphs.of(graph).map(SharedGraph::beginDroppingBackend).orElse(Scope.NONE);
    }

    public static Scope addsElement(ISchemaTransaction schema, String name) {
        if (!(schema instanceof GuardedSchema) || !((GuardedSchema) schema).isShared(name)) {
            return Scope.NONE;
        }
        return ((GuardedSchema) schema).shared().writer.beginAdd();
    }

    public static Scope makesSystemSchema(HugeGraph graph) {
        return SharedGraphs.of(graph).map(SharedGraph::beginSystemSchema).orElse(Scope.NONE);
    }

    /** An append or an elimination, by the builder whose class has this name. */
    public static Scope editsElement(String builder) {
        String kind = builder.substring(builder.lastIndexOf('.') + 1).replace("Builder", "");
        return Statement.beginEdit(HugeType.valueOf(CaseFormat.UPPER_CAMEL.to(CaseFormat.UPPER_UNDERSCORE, kind)));
    }

    /** Making a sub label alters its parent. */
    public static Scope makesEdgeLabel(@Nullable String parent) {
        return parent == null ? Scope.NONE : Statement.beginEdit(HugeType.EDGE_LABEL);
    }

    public static void schedulesTask() {
        Transactions.unpinThread();
    }

    public static Scope buildsIndexes(SchemaElement of) {
        return SharedGraphs.of(of.graph()).map(Barrier::beginBuild).orElse(Scope.NONE);
    }

    public static void buildTouchesData() {
        Barrier.beforeBuilding();
    }

    public static void deletes(GraphTransaction transaction) {
        sharedOf(transaction).ifPresent(Barrier::beforeDeleting);
    }

    public static void writes(GraphTransaction transaction) {
        sharedOf(transaction).ifPresent(graph -> Transactions.pin(graph, transaction));
    }

    @SafeVarargs
    public static Scope preparesCommit(GraphTransaction transaction, Map<Id, ? extends HugeElement>... written) {
        if (sharedOf(transaction).isEmpty()) {
            return Scope.NONE;
        }
        writes(transaction);
        for (Map<Id, ? extends HugeElement> elements : written) {
            Transactions.refuseRemovedLabels(elements.values());
        }
        return failure -> {
            if (failure == null) {
                Transactions.checkBeforeWrite(transaction);
            }
        };
    }

    public static void transactionEnded(GraphTransaction transaction, boolean isCommitted) {
        Transactions.end(transaction, isCommitted);
    }

    public static SchemaLabel currentLabel(@Nullable HugeGraph graph, SchemaLabel label) {
        Optional<SharedGraph> shared = SharedGraphs.of(graph);
        return shared.isPresent() ? shared.get().reader.current(label) : label;
    }

    /** Tasks and heartbeats have transactions of another class, and a schema that never changes. */
    private static Optional<SharedGraph> sharedOf(GraphTransaction transaction) {
        return transaction instanceof CachedGraphTransaction ? SharedGraphs.of(transaction.graph()) : Optional.empty();
    }
}
