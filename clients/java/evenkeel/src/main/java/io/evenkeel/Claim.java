package io.evenkeel;

import java.util.List;

/** The sole right to a named job. Closing it waits until others can take it, if the engine answers. */
public final class Claim extends Fence {
    private final String name;
    private final Holds holds;
    private final Holds.Hold hold;

    Claim(Holds holds, Replica replica, Holds.Hold hold, String name) {
        super(replica, hold.session);
        this.holds = holds;
        this.hold = hold;
        this.name = name;
    }

    @Override
    void describe(List<Json> pins, List<Long> claims) {
        claims.add(hold.number);
    }

    @Override
    void release() {
        holds.release(this, hold);
    }

    @Override
    public String toString() {
        return "the claim " + Keys.quoted(name);
    }
}
