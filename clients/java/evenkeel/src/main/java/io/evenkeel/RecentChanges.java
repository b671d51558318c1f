package io.evenkeel;

import java.util.List;

/**
 * What running loads must be checked against. An epoch begins with each answer that brings changes, a reset or the end
 * of a lapse. The replica's lock guards it.
 */
final class RecentChanges {
    /** Past this many distinct keys all are forgotten, and the loads then running count as overtaken. */
    private static final int MOST_KEPT = 20_000;

    private final TargetMap<Long> lastChanged = new TargetMap<>();
    private long epoch;
    private long oldestKnown;

    long epoch() {
        return epoch;
    }

    void add(List<Change> changes) {
        if (lastChanged.size() + changes.size() > MOST_KEPT) {
            overtakeAll();
        } else if (!changes.isEmpty()) {
            Long now = ++epoch;
            changes.forEach(change -> lastChanged.like(change.target()).put(change.key(), now));
        }
    }

    void overtakeAll() {
        lastChanged.clear();
        oldestKnown = ++epoch;
    }

    boolean hasOvertaken(long began, List<Target> dependencies) {
        if (began == epoch || began < oldestKnown) {
            return began != epoch;
        }
        for (Target dependency : dependencies) {
            for (long changed : lastChanged.overlapping(dependency)) {
                if (changed > began) {
                    return true;
                }
            }
        }
        return false;
    }
}
