package io.evenkeel.gravitino;

import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.InvalidException;
import io.evenkeel.UnknownVersionException;
import io.evenkeel.Version;
import io.evenkeel.integration.Options;
import io.evenkeel.integration.Routine;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps this server in step with its database, and says whether its cache can be trusted. */
final class Step implements AutoCloseable {
    static final Logger LOG = LoggerFactory.getLogger("io.evenkeel");

    private static final String PREFIX = "gravitino.evenkeel.";

    final Evenkeel client;
    final boolean settlesWrites;
    final Duration lease;

    private final Routine upkeep;

    /** How often it should have caught up and was out of step, and how many of those times have been made good. */
    private final AtomicLong debts = new AtomicLong();

    private volatile long debtsPaid;
    private volatile long trackedUntil = System.nanoTime();

    /** @param config Gravitino's, of which this reads the settings that are Evenkeel's */
    Step(String jdbcUrl, @Nullable String user, @Nullable String password, Map<String, String> config) {
        Options options = new Options(PREFIX, config, "track", "settle");
        if (!jdbcUrl.strip().matches("(?is)jdbc:(postgresql|mysql|mariadb):.*")) {
            throw new IllegalArgumentException("Evenkeel needs Gravitino's entity store on PostgreSQL or MySQL; set"
                    + " gravitino.entity.store.relational.jdbcUrl, or for one server on H2 use the default cache");
        }
        settlesWrites = options.isOn("settle");
        lease = options.lease();
        boolean tracks = options.isOn("track");
        client = options.client(options.text("store").orElse(jdbcUrl))
                .credentials(user, password)
                .start();
        upkeep = new Routine("use Gravitino's entity cache", lease.dividedBy(3), this::keepUp);
        try {
            if (tracks) {
                client.trackToml(Triggers.FILE).forEach(LOG::debug);
            }
        } catch (RuntimeException failure) {
            client.close();
            throw failure;
        }
        upkeep.start();
    }

    /** It takes no I/O and no lock. */
    boolean canTrustCache() {
        return debtsPaid == debts.get() && client.isInStep() && System.nanoTime() - trackedUntil < 0;
    }

    /** Afterwards no read shows what the database has replaced by now. Out of step, that takes no wait. */
    void catchUp() {
        if (client.isInStep()) {
            client.catchUp();
        } else {
            owe();
        }
    }

    /** As {@link #catchUp}, and gives the version that it has reached, if it could. */
    Optional<Version> latest() {
        return reach(Freshness.latest());
    }

    /**
     * Becomes as fresh as asked, or else stops using the cache until it has.
     *
     * @throws UnknownVersionException if the database has no such version
     */
    Optional<Version> reach(Freshness freshness) {
        try {
            if (client.isInStep()) {
                return Optional.of(client.read(freshness).version());
            }
        } catch (UnknownVersionException | InvalidException callersFault) {
            throw callersFault;
        } catch (EvenkeelException failure) {
            LOG.warn("Gravitino's entity cache is off until this server has caught up: {}", failure.getMessage());
        }
        owe();
        return Optional.empty();
    }

    @Override
    public void close() {
        upkeep.stop();
        client.close();
    }

    private void owe() {
        debts.incrementAndGet();
        upkeep.runSoon();
    }

    private void keepUp() {
        long owed = debts.get();
        if (owed != debtsPaid) {
            client.read(Freshness.latest());
            debtsPaid = owed;
        }
        long asked = System.nanoTime();
        Optional<String> fault = Triggers.fault(client.trackedTables());
        if (fault.isPresent()) {
            trackedUntil = asked;
            throw new IllegalStateException("it caches nothing, since " + fault.get() + ". Start a server with "
                    + PREFIX + "track=true, or run `evenkeel track --file` on the jar's tracking.toml");
        }
        if (asked - trackedUntil >= 0) {
            // Tracking touches its keys as it begins, which voids what was cached before it was lost.
            client.read(Freshness.latest());
        }
        trackedUntil = asked + lease.toNanos();
    }
}
