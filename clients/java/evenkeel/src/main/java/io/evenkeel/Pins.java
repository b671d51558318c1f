package io.evenkeel;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** The pins that are open. */
final class Pins {
    private static final int MOST_PINS = 10_000;

    private final Replica replica;
    private final Reads reads;
    private final Set<Pin> open = ConcurrentHashMap.newKeySet();

    Pins(Replica replica, Reads reads) {
        this.replica = replica;
        this.reads = reads;
    }

    Pin take(String prefix) {
        Keys.prefix(prefix);
        replica.inStep();
        // Between two sessions a pin would be void from birth.
        reads.session(System.nanoTime() + Reads.WINDOW_NANOS);
        return replica.locked(() -> {
            if (open.size() >= MOST_PINS) {
                throw new InvalidException(
                        "this client holds its limit of 10,000 pins; close each when its work is done");
            }
            Pin pin = new Pin(this, replica, replica.inStep(), prefix);
            open.add(pin);
            return pin;
        });
    }

    void release(Pin pin) {
        // A sync lists a pin only after a newer version has been published, so that is seen here if it was listed.
        if (open.remove(pin)
                && pin.snapshot().revision() < replica.view().snapshot.revision()) {
            reads.nudge();
        }
    }

    int count() {
        return open.size();
    }

    /** The oldest pin on each prefix. It also forgets those of earlier sessions. The replica's lock must be held. */
    List<Json> olderThan(View view, Session session) {
        open.removeIf(pin -> pin.session != session);
        Map<String, Long> oldest = new TreeMap<>();
        for (Pin pin : open) {
            if (pin.snapshot().revision() < view.snapshot.revision()) {
                oldest.merge(pin.prefix, pin.snapshot().revision(), Math::min);
            }
        }
        List<Json> listed = new ArrayList<>();
        oldest.forEach((prefix, revision) ->
                listed.add(new Json().with("prefix", prefix).with("revision", revision)));
        return listed;
    }
}
