package io.evenkeel;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** All that a sync reports besides the version. */
final class Holdings {
    /** The most pins, and the most keys of unfinished work, that one sync may list. */
    static final int MOST_LISTED = 100;

    final Pins pins;
    final Holds holds;
    final List<Reconciliation> reconciliations = new CopyOnWriteArrayList<>();

    Holdings(Pins pins, Holds holds) {
        this.pins = pins;
        this.holds = holds;
    }

    /** The replica's lock must be held. */
    void report(Session session, View view, Json sync) {
        List<Json> work = new ArrayList<>();
        reconciliations.forEach(reconciliation -> reconciliation.report(work));
        sync.with("pins", fold(pins.olderThan(view, session), "revision", new Json().with("prefix", "")))
                .with("work", fold(work, "need", new Json().with("key", "").with("is_prefix", true)))
                .with("holds", List.copyOf(session.holds))
                .with("last_hold", session.lastHold);
    }

    void published(Session session) {
        holds.storeIntentsIn(session);
    }

    /** Lets {@code everything} stand for the items that do not fit, at the oldest of their revisions. */
    private static List<Json> fold(List<Json> items, String revision, Json everything) {
        if (items.size() <= MOST_LISTED) {
            return items;
        }
        List<Json> listed = new ArrayList<>(items.subList(0, MOST_LISTED - 1));
        long oldest = Long.MAX_VALUE;
        for (Json item : items.subList(MOST_LISTED - 1, items.size())) {
            oldest = Math.min(oldest, item.number(revision));
        }
        listed.add(everything.with(revision, oldest));
        return listed;
    }
}
