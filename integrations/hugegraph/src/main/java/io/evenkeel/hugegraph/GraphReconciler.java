package io.evenkeel.hugegraph;

import io.evenkeel.Entry;
import io.evenkeel.Reconciler;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.hugegraph.HugeFactory;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.config.HugeConfig;

/** Opens here each graph that another server has made, and closes each that another has dropped. */
final class GraphReconciler implements Reconciler {
    static final String PREFIX = Clients.ROOT + "graphs/";
    private static final String SUFFIX = "/config";

    private final GraphFiles files;
    private final OpenGraphs graphs;
    private final Map<String, Lock> locks = new ConcurrentHashMap<>();
    /** Those that this server is dropping. It waits for all reconcilers meanwhile, this one too. */
    final Set<String> dropping = ConcurrentHashMap.newKeySet();

    GraphReconciler(GraphFiles files, OpenGraphs graphs) {
        this.files = files;
        this.graphs = graphs;
    }

    static String keyOf(String graph) {
        return PREFIX + graph + SUFFIX;
    }

    /** Whether {@code config} is of a graph that has since been dropped, and perhaps made again. */
    static boolean isOutdated(HugeConfig config, GraphRecord record) {
        return StoreAddress.isShared(config)
                && GraphFiles.stampOf(config) < record.stamp()
                && (record.isDropped() || config.containsKey(Settings.STAMP));
    }

    /** Held by whoever opens or closes that graph. */
    Lock lockOf(String graph) {
        return locks.computeIfAbsent(graph, unused -> new ReentrantLock());
    }

    /** The client's threads have no rights when authentication is on. */
    @Override
    public void apply(String key, Entry entry) {
        Background.await(() -> reconcile(key, entry));
    }

    private void reconcile(String key, Entry entry) {
        String name = key.substring(PREFIX.length()).replace(SUFFIX, "");
        HugeFactory.checkGraphName(name, key);
        GraphRecord record = GraphRecord.parse(entry);
        if (record.isDropped() && dropping.contains(name)) {
            return;
        }
        Lock lock = lockOf(name);
        lock.lock();
        try {
            Optional<HugeGraph> open = graphs.find(name);
            if (open.isPresent() && isOutdated(OpenGraphs.configOf(open.get()), record)) {
                HugeConfig config = OpenGraphs.configOf(open.get());
                graphs.close(open.get());
                files.retire(config);
                open = Optional.empty();
            }
            files.find(name).filter(config -> isOutdated(config, record)).ifPresent(files::retire);
            if (!record.isDropped()) {
                // Also one that is open, which Gremlin may have missed as it started.
                graphs.bind(open.orElseGet(() -> open(name, record)));
            }
        } finally {
            lock.unlock();
        }
    }

    /** Only an operator deletes a record, and a server that has the graph then stores it again. */
    @Override
    public void remove(String key) {}

    private HugeGraph open(String name, GraphRecord record) {
        Optional<HugeConfig> own = files.find(name).filter(config -> !isOutdated(config, record));
        HugeConfig config = own.orElseGet(() -> new HugeConfig(record.restore(files.all())));
        if (!GraphFiles.nameOf(config).equals(name)) {
            throw new IllegalStateException("its record is of another graph; delete that key");
        }
        HugeGraph graph = graphs.open(config);
        if (own.isEmpty()) {
            files.write(config);
        }
        return graph;
    }
}
