package io.evenkeel;

import java.util.List;

/** The wait ended first. Wait again if you wish. */
public final class TimeoutException extends EvenkeelException {
    private static final long serialVersionUID = 1;

    private final Blocker[] blockers;

    TimeoutException(String message, List<Blocker> blockers) {
        super("timeout", message, null);
        this.blockers = blockers.toArray(new Blocker[0]);
    }

    /** Whom a settle was still waiting for. Empty for any other wait. */
    public List<Blocker> blockers() {
        return List.of(blockers);
    }
}
