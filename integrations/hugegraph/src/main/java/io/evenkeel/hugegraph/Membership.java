package io.evenkeel.hugegraph;

import io.evenkeel.Claim;
import io.evenkeel.Evenkeel;
import io.evenkeel.Freshness;
import io.evenkeel.Registration;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/** A graph's part in its cluster, for as long as it has one client. */
final class Membership {
    /** Edits of elements that share one of these take turns. */
    private static final int EDIT_TURNS = 64;

    private static final Duration ADD_LINGER = Duration.ofMillis(100);
    /** Half of what an engine can hold, so that a server with many graphs has claims left for changes. */
    private static final int MOST_STANDING_CLAIMS = 128;

    final Evenkeel client;
    final Notices notices;
    final Comparison comparison;
    final StandingIntent intent;
    /** Two servers that add one name at once would give it two ids. */
    final Turn adding;

    private final Clients clients;
    private final Registration listening;
    private final Map<Integer, Turn> editing = new ConcurrentHashMap<>();
    private volatile @Nullable Claim comparing;

    Membership(Clients clients, Notices notices, Meters meters) {
        this.clients = clients;
        this.notices = notices;
        client = clients.acquire();
        comparison = new Comparison(client, notices, meters);
        intent = new StandingIntent(client, notices.keys.intent);
        adding = new Turn(client, notices.keys.claim("add"), ADD_LINGER);
        listening = client.listen(notices);
        // Under the listeners' lock, so that no change falls between the two.
        if (!client.beginLoad().none().ifCurrent(() -> notices.load(client.read(Freshness.any())))) {
            String cause = client.status().error().orElse("it is out of step");
            close();
            throw new HugeException("Evenkeel cannot follow graph '%s': %s", notices.keys.graph, cause);
        }
    }

    Turn editing(HugeType type, String name) {
        int number = Math.floorMod((type.name() + name).hashCode(), EDIT_TURNS);
        return editing.computeIfAbsent(
                number, unused -> new Turn(client, notices.keys.claim("edit-" + number), Duration.ZERO));
    }

    /** Whether it falls to this server to compare the stored schema for all. It takes the job if nobody has it. */
    boolean comparesForAll() {
        Claim claim = comparing;
        if (claim != null && claim.isValid()) {
            return true;
        }
        stopComparing();
        if (client.status().claims() >= MOST_STANDING_CLAIMS) {
            return true;
        }
        comparing = client.claim(notices.keys.claim("compare")).orElse(null);
        return comparing != null;
    }

    void close() {
        listening.close();
        intent.end();
        stopComparing();
        clients.release();
    }

    private void stopComparing() {
        Claim claim = comparing;
        comparing = null;
        if (claim != null) {
            claim.close();
        }
    }
}
