package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import io.evenkeel.Commit;
import io.evenkeel.ConflictException;
import io.evenkeel.Entry;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.Reconciliation;
import io.evenkeel.Snapshot;
import io.evenkeel.StaleException;
import io.evenkeel.UnavailableException;
import io.evenkeel.Version;
import io.evenkeel.integration.Routine;
import java.time.Duration;
import java.util.Comparator;
import java.util.Optional;
import java.util.concurrent.locks.Lock;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.config.HugeConfig;
import org.jspecify.annotations.Nullable;

/** Tells the cluster of the graphs that are made and dropped here, and has this server follow the others'. */
final class GraphList {
    private static final Duration BETWEEN_LOOKS = Duration.ofSeconds(5);

    private final Clients clients;
    private final Settings settings;
    private final GraphFiles files;
    private final OpenGraphs graphs;
    private final GraphReconciler reconciler;
    private final Routine upkeep = new Routine("follow the cluster's graphs", BETWEEN_LOOKS, this::keepUp);
    private volatile @Nullable Evenkeel connected;
    private @Nullable Reconciliation reconciliation;
    private boolean isClosed;

    private GraphList(StoreAddress store, Settings settings, GraphFiles files, OpenGraphs graphs) {
        this.settings = settings;
        this.files = files;
        this.graphs = graphs;
        clients = Clients.of(store, settings);
        reconciler = new GraphReconciler(files, graphs);
    }

    /** Before any graph opens. Empty, and says so, if there is no store that all graphs can meet in. */
    static Optional<GraphList> find(Settings settings, GraphFiles files, OpenGraphs graphs) {
        if (settings.graphsStore().equals(Optional.of("off"))) {
            return Optional.empty();
        }
        Optional<StoreAddress> store = settings.graphsStore()
                .or(settings::store)
                .map(StoreAddress::new)
                .or(() -> files.live().stream()
                        .flatMap(config -> StoreAddress.ofCluster(config).stream())
                        .min(Comparator.comparing(address -> address.url)));
        if (store.isEmpty()) {
            LOG.warn("No graph here names a PD or a ZooKeeper, so a graph that is made or dropped on one server will"
                    + " not be on the others. To have that, give every server the same evenkeel.graphs_store");
        }
        return store.map(address -> new GraphList(address, settings, files, graphs));
    }

    /** Keeps the start-up from opening a graph that was dropped while this server was away. */
    void retireDropped() {
        try {
            Snapshot latest = Background.call(this::connect).snapshot();
            for (HugeConfig config : files.live()) {
                recordOf(latest, config).ifPresent(record -> retireIfOutdated(config, record));
            }
        } catch (UnavailableException | StaleException failure) {
            LOG.warn("Starting without the cluster's list of graphs, which follows: {}", failure.getMessage());
        }
    }

    private void retireIfOutdated(HugeConfig config, GraphRecord record) {
        if (GraphReconciler.isOutdated(config, record)) {
            LOG.info("Graph '{}' was dropped while this server was away", GraphFiles.nameOf(config));
            files.retire(config);
        } else if (record.isDropped()) {
            LOG.warn(
                    "Opening {}, which is newer than the drop of its graph. Remove it if that is not meant",
                    config.file());
        }
    }

    /** Once Gremlin is there to bind graphs. */
    void follow() {
        upkeep.start(Background::run);
    }

    Scope beginMaking(HugeConfig config) {
        if (!isListed(config)) {
            return Scope.NONE;
        }
        String name = GraphFiles.nameOf(config);
        Evenkeel client = connected;
        if (client != null && client.isInStep()) {
            client.catchUp();
        }
        Optional<GraphRecord> known =
                Optional.ofNullable(client).flatMap(it -> recordOf(it.read(Freshness.any()), config));
        if (known.isPresent() && !known.get().isDropped()) {
            throw new IllegalArgumentException("The graph '" + name + "' has been made on another server. If it does"
                    + " not appear here, this server's log says why");
        }
        config.setProperty(Settings.STAMP, stampAfter(known, 0));
        Lock lock = reconciler.lockOf(name);
        lock.lock();
        return failure -> {
            lock.unlock();
            if (failure == null) {
                announceMade(config);
            }
        };
    }

    /** Returns once no other server has the graph open, and its data may go. */
    Scope beginDropping(HugeGraph graph) {
        HugeConfig config = OpenGraphs.configOf(graph);
        String name = graph.name();
        if (!isListed(config) || graphs.find(name).isEmpty()) {
            // The latter is HugeGraph cleaning up after a graph that it failed to make.
            return Scope.NONE;
        }
        if (!reconciler.dropping.add(name)) {
            throw new HugeException("Graph '%s' is already being dropped", name);
        }
        try {
            Evenkeel client = Background.call(this::connect);
            String key = GraphReconciler.keyOf(name);
            long stamp = stampAfter(recordOf(client.read(Freshness.latest()), config), GraphFiles.stampOf(config));
            try {
                Version version = client.commit(Commit.create().putJson(key, GraphRecord.dropped(stamp).options));
                client.settle(version, key, settings.requestTimeout());
            } catch (EvenkeelException failure) {
                Background.run(() -> takeBack(client, config));
                throw failure;
            }
            return failure -> {
                if (failure == null) {
                    reconciler.dropping.remove(name);
                } else {
                    Background.run(() -> takeBack(client, config));
                }
            };
        } catch (RuntimeException failure) {
            reconciler.dropping.remove(name);
            throw new HugeException(
                    "Graph '%s' was not dropped, since every server must close it first: %s",
                    failure, name, failure.getMessage());
        }
    }

    synchronized void close() {
        isClosed = true;
        upkeep.stop();
        if (reconciliation != null) {
            reconciliation.close();
        }
        if (connected != null) {
            connected = null;
            clients.release();
        }
    }

    private void announceMade(HugeConfig config) {
        String name = GraphFiles.nameOf(config);
        try {
            Evenkeel client = Background.call(this::connect);
            Version version = publishIfNewer(client, client.read(Freshness.latest()), config);
            client.settle(version, GraphReconciler.keyOf(name), settings.requestTimeout());
        } catch (EvenkeelException | HugeException failure) {
            LOG.warn("Graph '{}' is made, but not every server has it yet: {}", name, failure.getMessage());
        }
    }

    /** Has the other servers open again a graph whose drop failed. */
    private void takeBack(Evenkeel client, HugeConfig config) {
        String name = GraphFiles.nameOf(config);
        try {
            GraphRecord record = GraphRecord.of(config, GraphFiles.stampOf(config));
            client.commit(Commit.create().putJson(GraphReconciler.keyOf(name), record.options));
        } catch (EvenkeelException failure) {
            LOG.error(
                    "Graph '{}' may close on every server. Its data is kept: make it again to open it", name, failure);
        } finally {
            reconciler.dropping.remove(name);
        }
    }

    private void keepUp() {
        Evenkeel client = connect();
        synchronized (this) {
            if (reconciliation == null && !isClosed) {
                reconciliation = client.reconcile(GraphReconciler.PREFIX, reconciler);
            }
        }
        // Those that were made while the store was away, or by a server that died before it could tell.
        Snapshot snapshot = client.snapshot();
        graphs.all().stream()
                .map(OpenGraphs::configOf)
                .filter(config -> config.containsKey(Settings.STAMP) && isListed(config))
                .forEach(config -> publishIfNewer(client, snapshot, config));
    }

    private static Version publishIfNewer(Evenkeel client, Snapshot snapshot, HugeConfig config) {
        String key = GraphReconciler.keyOf(GraphFiles.nameOf(config));
        long stamp = GraphFiles.stampOf(config);
        Optional<Entry> known = snapshot.entry(key);
        if (known.isPresent() && GraphRecord.parse(known.get()).stamp() >= stamp) {
            return snapshot.version();
        }
        Commit commit = Commit.create().putJson(key, GraphRecord.of(config, stamp).options);
        try {
            return client.commit(
                    known.isPresent() ? commit.ifVersion(key, known.get().version()) : commit.ifAbsent(key));
        } catch (ConflictException overtaken) {
            return publishIfNewer(client, client.read(Freshness.latest()), config);
        }
    }

    private synchronized Evenkeel connect() {
        if (isClosed) {
            throw new HugeException("The server is stopping");
        }
        Evenkeel client = connected;
        if (client == null) {
            client = clients.acquire();
            connected = client;
        }
        return client;
    }

    private boolean isListed(HugeConfig config) {
        return StoreAddress.isShared(config) && settings.with(config).isEnabled();
    }

    private static Optional<GraphRecord> recordOf(Snapshot snapshot, HugeConfig config) {
        return snapshot.entry(GraphReconciler.keyOf(GraphFiles.nameOf(config))).map(GraphRecord::parse);
    }

    private static long stampAfter(Optional<GraphRecord> known, long local) {
        return Math.max(
                System.currentTimeMillis(),
                Math.max(local, known.map(GraphRecord::stamp).orElse(0L)) + 1);
    }
}
