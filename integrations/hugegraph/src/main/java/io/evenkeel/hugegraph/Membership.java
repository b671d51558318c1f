package io.evenkeel.hugegraph;

import io.evenkeel.Evenkeel;
import io.evenkeel.Freshness;
import io.evenkeel.Registration;
import io.evenkeel.Snapshot;
import io.evenkeel.integration.Duty;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.type.HugeType;

/** A graph's part in its cluster, for as long as it has one client. */
final class Membership {
    /** Edits of elements that share one of these take turns. */
    private static final int EDIT_LOCKS = 64;

    private static final Duration ADD_LINGER = Duration.ofMillis(100);
    /** Half of what an engine can hold, so that a server with many graphs has claims left for changes. */
    private static final int MOST_STANDING_CLAIMS = 128;

    final Evenkeel client;
    final Notices notices;
    final Comparison comparison;
    final StandingIntent intent;
    final RunOfAdds run;
    /** Two servers that add one name at once would give it two ids. */
    final Turn adding;

    private final Clients clients;
    private final List<Registration> listening;
    private final Map<Integer, EditLock> editing = new ConcurrentHashMap<>();
    private final Duty comparing;

    Membership(Clients clients, Notices notices, Meters meters) {
        this.clients = clients;
        this.notices = notices;
        client = clients.acquire();
        comparison = new Comparison(client, notices, meters);
        intent = new StandingIntent(client, notices.keys.intent);
        adding = new Turn(client, notices.keys.claim("add"), ADD_LINGER);
        comparing = new Duty(client, notices.keys.claim("compare"));
        run = new RunOfAdds(client, notices.keys.runOfAdds);
        // In this order, so that a sign is seen to be down only after the notices that came under it.
        listening = List.of(client.listen(notices), client.listen(run));
        Runnable load = () -> {
            Snapshot first = client.read(Freshness.any());
            notices.load(first);
            run.onReset(first);
        };
        // Under the listeners' lock, so that no change falls between the two.
        if (!client.beginLoad().none().ifCurrent(load)) {
            String cause = client.status().error().orElse("it is out of step");
            close();
            throw new HugeException("Evenkeel cannot follow graph '%s': %s", notices.keys.graph, cause);
        }
    }

    EditLock lockOf(HugeType type, String name) {
        int number = Math.floorMod((type.name() + name).hashCode(), EDIT_LOCKS);
        return editing.computeIfAbsent(number, unused -> new EditLock(client, notices.keys, number));
    }

    /** Whether there may be an add that has been answered, and that this server has not heard of. */
    boolean mayLackAdds() {
        return run.isSignUp() && !adding.isTakenByThisThread() && client.isInStep();
    }

    /** Whether it falls to this server to compare the stored schema for all. It takes the job if nobody has it. */
    boolean comparesForAll() {
        return comparing.isHeld() || client.status().claims() >= MOST_STANDING_CLAIMS || comparing.take();
    }

    void close() {
        listening.forEach(Registration::close);
        run.close();
        intent.end();
        comparing.giveUp();
        clients.release();
    }
}
