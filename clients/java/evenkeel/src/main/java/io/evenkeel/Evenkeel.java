package io.evenkeel;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A client, which keeps this process in step with one namespace. Start one, share it between threads, and close it.
 *
 * <pre>{@code
 * try (Evenkeel keel = Evenkeel.builder("sqlite:evenkeel.db").mirror("limits/").start()) {
 *     keel.commit(Commit.create().put("limits/acme", "100"));
 *     Optional<String> limit = keel.snapshot().getString("limits/acme");
 * }
 * }</pre>
 *
 * <p>Once it has started, a caller's thread opens no socket, file, process or thread: it hands that to the client's own
 * daemon threads, and waits. The exception is a touch on the caller's JDBC connection. A call that needs the engine
 * waits up to 10 s for one. If its thread is interrupted it fails, and the interrupt stays set.
 */
public final class Evenkeel implements AutoCloseable {
    private static final Duration SETTLE_TIMEOUT = Duration.ofSeconds(30);

    private final Threads threads = new Threads();
    private final AtomicBoolean isClosed = new AtomicBoolean();
    private final Replica replica;
    private final Reads reads;
    private final Writes writes;
    private final Tables tables;
    private final History history;
    private final Holdings holdings;
    private final SyncLoop loop;

    Evenkeel(Settings settings) {
        replica = new Replica(settings);
        reads = new Reads(replica, threads);
        writes = new Writes(settings, replica, reads);
        tables = new Tables(replica, reads, threads);
        history = new History(settings, replica, reads);
        holdings = new Holdings(new Pins(replica, reads), new Holds(replica, reads, writes, threads));
        loop = new SyncLoop(settings, replica, threads, holdings);
        try {
            loop.start();
            // Caffeine's first use starts the platform's logging, which makes a thread. A later caller may be forbidden
            // to.
            System.getLogger(Evenkeel.class.getName());
            loop.awaitStarted();
        } catch (RuntimeException | Error failure) {
            close();
            throw failure;
        }
    }

    /**
     * Begins a client. With a store's URL, JDBC's forms among them, it runs an engine as a child process. With
     * {@code http://} or {@code https://} URLs, given apart or with commas between, it uses those servers in that order,
     * and moves to the next when one fails.
     */
    public static EvenkeelBuilder builder(String... urls) {
        return new EvenkeelBuilder(List.of(urls));
    }

    /** As {@link #builder(String...)}. */
    public static EvenkeelBuilder builder(List<String> urls) {
        return new EvenkeelBuilder(urls);
    }

    /**
     * The mirror, reflecting every commit older than the lease. It takes no I/O and no lock.
     *
     * @throws StaleException if the client is out of step
     */
    public Snapshot snapshot() {
        return replica.inStep().snapshot;
    }

    /**
     * The mirror, as fresh as asked. Caches and listeners are then as fresh too.
     *
     * @throws StaleException if the client cannot become so, or else {@link UnavailableException}
     * @throws UnknownVersionException if a version is asked for that is not in the store's history
     */
    public Snapshot read(Freshness freshness) {
        return reads.read(freshness);
    }

    /** Whether what the client has heard covers every commit older than the lease. It costs one clock read. */
    public boolean isInStep() {
        return replica.isInStep();
    }

    /**
     * Applies a commit, once, however often it has to be sent. When this returns, the client's snapshots, caches and
     * listeners reflect it, or else the client is out of step until they do.
     *
     * @throws ConflictException if a condition does not hold
     * @throws UnavailableException if nothing was written, because the store cannot be reached
     * @throws IndeterminateException if it may have been applied
     */
    public Version commit(Commit commit) {
        return writes.commit(commit);
    }

    /**
     * Plans a commit from the latest snapshot, and applies it only if nothing under {@code prefix} has changed since. If
     * something has, {@code plan} runs again, on this thread, for up to 15 s. It should read only under the prefix,
     * which must be mirrored. An empty plan writes nothing, and gives the snapshot's version.
     */
    public Version transact(String prefix, Function<Snapshot, Commit> plan) {
        return writes.transact(prefix, plan);
    }

    /**
     * Whether listeners hear of every change under this prefix. They do unless the token may read only a part of the
     * namespace, and then a cache of your own must keep nothing that depends on the rest.
     */
    public boolean hearsOf(String prefix) {
        return replica.view().session.hearsOf(prefix);
    }

    /** Who changed what, and undoing it. */
    public History history() {
        return history;
    }

    /** Begins a loading cache. */
    public CacheBuilder cache() {
        return new CacheBuilder(replica, reads);
    }

    /** Tells {@code listener} of every change after the version that the client holds now. */
    public Registration listen(Listener listener) {
        replica.listen(requireNonNull(listener, "listener"));
        AtomicBoolean isOpen = new AtomicBoolean(true);
        return () -> {
            if (isOpen.getAndSet(false)) {
                replica.unlisten(listener);
            }
        };
    }

    /** Notes that a load for a cache of your own begins now. It takes no I/O and no lock. */
    public Load beginLoad() {
        return new Load(replica);
    }

    /** Runs {@code reconciler} over the entries under {@code prefix}, which must be mirrored. Settles wait for it. */
    public Reconciliation reconcile(String prefix, Reconciler reconciler) {
        return reconcile(prefix, reconciler, ReconcileOptions.defaults());
    }

    /** As {@link #reconcile(String, Reconciler)}, with other limits. */
    public Reconciliation reconcile(String prefix, Reconciler reconciler, ReconcileOptions options) {
        requireNonNull(reconciler, "reconciler");
        replica.checkMayWait();
        replica.view().snapshot.checkMirrored(Keys.prefix(prefix));
        return replica.locked(() -> {
            Reconciliation reconciliation =
                    new Reconciliation(prefix, reconciler, options, replica, reads, threads, holdings);
            reconciliation.start();
            return reconciliation;
        });
    }

    /** Settles the head, with outside writers' touches taken in, for up to 30 s. Returns that version. */
    public Version settle() {
        return settle(null, "", SETTLE_TIMEOUT);
    }

    /** Settles {@code version} under every prefix, for up to 30 s. */
    public Version settle(Version version) {
        return settle(requireNonNull(version, "version"), "", SETTLE_TIMEOUT);
    }

    /**
     * Waits until no node or client answers a default read from a version older than {@code version}. Under the prefix,
     * no valid older pin then remains, this client's included, and all reconcilers have caught up. A dead or frozen
     * member delays it by a lease.
     *
     * @param version null for the head
     * @return the version that has settled
     * @throws TimeoutException with the {@linkplain TimeoutException#blockers blockers}, if the time runs out
     */
    public Version settle(@Nullable Version version, String prefix, Duration timeout) {
        return writes.settle(version, prefix, timeout);
    }

    /**
     * Takes a default snapshot, and pins it under {@code prefix}, which need not be mirrored. It sends nothing, and
     * waits only while the client is between two sessions. A client holds up to 10,000 pins.
     *
     * @throws StaleException if the client is out of step
     */
    public Pin pin(String prefix) {
        return holdings.pins.take(prefix);
    }

    /** Takes the claim called {@code name}. Empty if anyone has it, this client included. */
    public Optional<Claim> claim(String name) {
        return holdings.holds.claim(name);
    }

    /** Stores an intent to touch {@code key}. */
    public Intent intent(String key) {
        return holdings.holds.intent(Target.key(key));
    }

    /** Stores an intent to touch everything under {@code prefix}. */
    public Intent intentPrefix(String prefix) {
        return holdings.holds.intent(Target.prefix(prefix));
    }

    /**
     * Touches {@code key} in the connection's transaction, so that the touch and your write commit or roll back
     * together. It runs one statement on this thread, and needs no engine. The connection must be to the store's
     * database. To read your own write at once, call {@link #catchUp} after the commit.
     *
     * @throws UnavailableException or {@link IncompatibleException}, with the {@code SQLException} as its cause
     */
    public void touch(Connection connection, String key) {
        tables.touch(connection, Target.key(key));
    }

    /** As {@link #touch}, for everything under {@code prefix}. */
    public void touchPrefix(Connection connection, String prefix) {
        tables.touch(connection, Target.prefix(prefix));
    }

    /**
     * Makes this client reflect all that has been committed, as your own JDBC transaction has. If it cannot, it goes out
     * of step until it does. So either way, no later read shows what that transaction replaced.
     *
     * @return whether it has caught up
     */
    public boolean catchUp() {
        return reads.readOwnWrite(Freshness.latest());
    }

    /**
     * Makes triggers that record every write to a table. Doing so again changes nothing, or mends them. It needs a child
     * engine, since shared servers run no DDL.
     *
     * @return warnings, mostly about writes for which this database fires no trigger
     */
    public List<String> track(Tracking tracking) {
        return tables.track(new Json().with("track", List.of(tracking.toJson())));
    }

    /** As {@link #track(Tracking)}, for all that a tracking file declares. If any is faulty, none is applied. */
    public List<String> track(Path tomlFile) {
        return trackToml(tables.read(tomlFile));
    }

    /** As {@link #track(Path)}, with the file's text. */
    public List<String> trackToml(String toml) {
        return tables.track(new Json().with("toml", requireNonNull(toml, "toml")));
    }

    /** Asks the engine which tables are tracked, and whether their triggers work. It checks three times a lease. */
    public List<TrackedTable> trackedTables() {
        return tables.tracked();
    }

    /** How the client is doing. It takes no I/O and no lock, and never fails. */
    public Status status() {
        return new Status(replica, loop, holdings);
    }

    /**
     * Goes out of step for good, leaves the cluster, and ends the client's engine and threads. Pins and claims become
     * void, and open intents become touches. Closing again does nothing.
     */
    @Override
    public void close() {
        if (replica.isLockedByCaller()) {
            throw new InvalidException("a listener or an insert cannot close its client; do that on another thread");
        }
        if (isClosed.getAndSet(true)) {
            return;
        }
        // An interrupted caller must still not leave an engine behind.
        boolean wasInterrupted = Thread.interrupted();
        try {
            replica.close();
            loop.stop();
        } finally {
            threads.close();
            if (wasInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    @Override
    public String toString() {
        return "Evenkeel, " + status();
    }
}
