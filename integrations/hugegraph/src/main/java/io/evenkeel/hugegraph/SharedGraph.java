package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import com.codahale.metrics.Timer;
import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Status;
import io.evenkeel.Version;
import io.evenkeel.integration.Routine;
import java.time.Duration;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.backend.cache.Cache;
import org.apache.hugegraph.backend.cache.CacheManager;
import org.apache.hugegraph.config.CoreOptions;
import org.apache.hugegraph.schema.SchemaElement;
import org.jspecify.annotations.Nullable;

/** An open graph whose schema Evenkeel keeps in step. */
final class SharedGraph {

    final HugeGraphParams params;
    final Keys keys;
    final Meters meters;
    final Duration requestTimeout;
    final Duration taskTimeout;
    final boolean servesStale;
    final SchemaReader reader = new SchemaReader(this);
    final SchemaWriter writer;
    /** Those that are only in this server's memory. */
    final Set<SchemaElement> systemElements = ConcurrentHashMap.newKeySet();

    private final Clients clients;
    private final boolean isStoredWithGraph;
    private final boolean isOnPd;
    private final Duration lease;
    private final Routine upkeep;
    private volatile @Nullable Membership membership;
    private long lastInStep;
    private boolean isClosed;
    /** Between the dropping of a database and its making, where a client has nothing to join. */
    private volatile boolean isDormant = true;

    SharedGraph(HugeGraphParams params, StoreAddress store, Settings settings) {
        this.params = params;
        keys = new Keys(Release.fullNameOf(params));
        clients = Clients.of(store, settings);
        isStoredWithGraph = store.isGraphsOwnDatabase;
        isOnPd = params.configuration().get(CoreOptions.BACKEND).equalsIgnoreCase("hstore");
        lease = settings.lease();
        requestTimeout = settings.requestTimeout();
        taskTimeout = settings.taskTimeout();
        servesStale = settings.servesStale();
        meters = new Meters(keys.graph);
        meters.gauge("in-step", () -> isInStep() ? 1L : 0L);
        meters.gauge("revision", () -> status(Status::revision));
        meters.gauge("lapses", () -> status(Status::lapses));
        meters.gauge("pins", () -> status(Status::pins));
        writer = new SchemaWriter(this, new LegacyEvents(settings.sendsLegacyEvent(), meters));
        upkeep = new Routine("keep graph '" + keys.graph + "' in step", settings.compareInterval(), this::keepUp);
    }

    /** For one thread, in place of HugeGraph's caching one. */
    GuardedSchema openSchema() {
        return isOnPd ? new PdSchema(this) : new TableSchema(this);
    }

    /** Null while the notices cannot be trusted, and reads must go to the backend. */
    @Nullable
    Membership trusted() {
        Membership present = membership;
        if (present == null) {
            wake();
            return null;
        }
        return servesStale || present.client.isInStep() ? present : null;
    }

    /** For work that others must be able to wait for. */
    Membership requireInStep() {
        Membership present = join();
        if (!present.client.isInStep()) {
            throw new HugeException(
                    "Nothing was written, since this server is out of step with the others of graph '%s' (%s). It"
                            + " recovers by itself: try again, or use another server",
                    keys.graph, present.client.status().error().orElse("its lease has lapsed"));
        }
        return present;
    }

    Membership join() {
        Membership present = membership;
        if (present != null) {
            return present;
        }
        wake();
        try {
            return Background.call(this::connect);
        } catch (EvenkeelException failure) {
            throw new HugeException(
                    "Evenkeel cannot reach the store of graph '%s': %s. Mend that, or name another in evenkeel.store",
                    failure, keys.graph, failure.getMessage());
        }
    }

    boolean isInStep() {
        Membership present = membership;
        return present != null && present.client.isInStep();
    }

    /** Says whether it succeeded. The change stands either way, so its maker is not told of a failure. */
    boolean settle(Evenkeel client, Version version) {
        try (Timer.Context timing = meters.settles.time()) {
            client.settle(version, keys.schema, requestTimeout);
            return true;
        } catch (EvenkeelException failure) {
            meters.settlesLate.inc();
            LOG.warn(
                    "A change to graph '{}' is stored, but not every server has it yet: {}",
                    keys.graph,
                    failure.getMessage());
            return false;
        }
    }

    /** Empties this server's caches of vertices and edges. */
    void dropData() {
        Stream.of("vertex-", "edge-")
                .map(kind -> CacheManager.instance().caches().get(kind + keys.graph))
                .filter(Objects::nonNull)
                .forEach(Cache::clear);
    }

    /** Has every server drop all that it holds of the graph. */
    private void announceCleared() {
        Membership present = membership;
        if (present == null) {
            return;
        }
        try {
            settle(present.client, present.client.commit(Commit.create().deletePrefix(keys.schema)));
        } catch (EvenkeelException failure) {
            meters.noticesLate.inc();
            LOG.warn(
                    "Graph '{}' is cleared, but the other servers hear of it late: {}",
                    keys.graph,
                    failure.getMessage());
            Notice.TYPES.forEach(type -> present.notices.all(type).forEach(Notice::forget));
            present.notices.doubt();
        }
    }

    /** On hstore the first server to start stores the system's schema, and a second at that moment would too. */
    Scope beginSystemSchema() {
        return isOnPd ? writer.beginAdd() : Scope.NONE;
    }

    Scope beginTruncating() {
        StandingIntent intent = requireInStep().intent;
        intent.beginWrite();
        return failure -> {
            announceCleared();
            intent.endWrite();
        };
    }

    Scope beginDroppingBackend() {
        Scope ending = failure -> {
            announceCleared();
            leave();
        };
        if (isStoredWithGraph) {
            // Afterwards there is no store to say it in.
            ending.end(null);
        }
        return ending;
    }

    synchronized void close() {
        isClosed = true;
        upkeep.stop();
        leave();
        meters.remove();
    }

    /** A graph's database is made after the graph opens, so nothing is joined until its schema is first used. */
    private void wake() {
        if (isDormant) {
            isDormant = false;
            upkeep.start(Background::run);
            upkeep.runSoon();
        }
    }

    private synchronized Membership connect() {
        if (isClosed) {
            throw new HugeException("Graph '%s' has been closed", keys.graph);
        }
        Membership present = membership;
        if (present == null) {
            present = new Membership(clients, new Notices(keys, meters, this::dropData, upkeep::runSoon), meters);
            membership = present;
            lastInStep = System.nanoTime();
        }
        return present;
    }

    private synchronized void leave() {
        Membership present = membership;
        membership = null;
        isDormant = true;
        if (present != null) {
            present.close();
        }
    }

    private void keepUp() {
        if (isDormant) {
            return;
        }
        Membership present = connect();
        if (!present.client.isInStep()) {
            rejoinIfReplaced();
            return;
        }
        lastInStep = System.nanoTime();
        present.intent.endIfIdle();
        if (!present.notices.areComplete() || present.comparesForAll()) {
            GuardedSchema schema = openSchema();
            try {
                present.comparison.compareAll(schema.stored());
            } finally {
                schema.close();
            }
        }
    }

    /** A client never moves to another history, which is what it finds once another server has made the graph anew. */
    private void rejoinIfReplaced() {
        if (isStoredWithGraph && !servesStale && System.nanoTime() - lastInStep > 2 * lease.toNanos()) {
            leave();
            dropData();
            wake();
        }
    }

    private long status(ToLongFunction<Status> figure) {
        Membership present = membership;
        return present == null ? 0 : figure.applyAsLong(present.client.status());
    }
}
