package io.evenkeel;

import java.util.List;

/** A snapshot that settles wait for. Hold one while work relies on what it shows. Closing it never waits. */
public final class Pin extends Fence {
    final String prefix;
    private final Snapshot snapshot;
    private final Pins pins;

    Pin(Pins pins, Replica replica, View view, String prefix) {
        super(replica, view.session);
        this.pins = pins;
        this.prefix = prefix;
        snapshot = view.snapshot;
    }

    /** The snapshot that was pinned. */
    public Snapshot snapshot() {
        return snapshot;
    }

    @Override
    void describe(List<Json> pins, List<Long> claims) {
        pins.add(new Json().with("prefix", prefix).with("revision", snapshot.revision()));
    }

    @Override
    void release() {
        pins.release(this);
    }

    @Override
    public String toString() {
        return "a pin on " + Keys.quoted(prefix) + " at " + snapshot.version();
    }
}
