package io.evenkeel;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What one reconciler has done and has yet to do. It has no clock and no threads, and is not thread-safe. */
final class WorkQueue {
    enum Action {
        APPLY,
        REMOVE,
        CHECK
    }

    /** A need is the first revision that a key may not reflect. This one means that it reflects them all. */
    private static final long NO_NEED = Long.MAX_VALUE;

    private final String prefix;
    private final int concurrency;
    private final Map<String, Item> items = new HashMap<>();
    private final Set<Item> unfinished = new LinkedHashSet<>();
    private final Set<Item> ready = new LinkedHashSet<>();
    private final Set<Item> dueRetries = new LinkedHashSet<>();
    private final Deque<String> toCheck = new ArrayDeque<>();
    private Snapshot snapshot;
    private int running;
    private int runningRetries;
    private boolean isChecking;

    WorkQueue(String prefix, int concurrency, Snapshot snapshot) {
        this.prefix = prefix;
        this.concurrency = concurrency;
        this.snapshot = snapshot;
    }

    void changed(List<Change> changes, Snapshot next, long need) {
        snapshot = next;
        for (Change change : changes) {
            if (change.kind() == Change.Kind.DELETE_PREFIX && change.affectsPrefix(prefix)) {
                List.copyOf(items.keySet()).stream().filter(change::affects).forEach(key -> enqueue(key, need));
            } else if ((change.kind() == Change.Kind.PUT || change.kind() == Change.Kind.DELETE)
                    && change.affectsPrefix(prefix)) {
                enqueue(change.key(), need);
            }
        }
    }

    /** Looks at every key again. Those that are unchanged cost no call. */
    void reset(Snapshot next) {
        snapshot = next;
        List.copyOf(items.keySet()).forEach(key -> enqueue(key, 0));
        next.list(prefix).forEach(entry -> enqueue(entry.key(), 0));
    }

    void beginSweep() {
        if (toCheck.isEmpty()) {
            toCheck.addAll(items.keySet());
        }
    }

    /** The next call to make, if there is work and room for it. */
    @Nullable
    Call next() {
        while (running < concurrency) {
            boolean isRetry = !dueRetries.isEmpty() && runningRetries < concurrency / 2;
            isRetry |= !dueRetries.isEmpty() && runningRetries == 0 && ready.isEmpty();
            Set<Item> line = isRetry ? dueRetries : ready;
            if (line.isEmpty()) {
                return nextCheck();
            }
            Item item = line.iterator().next();
            line.remove(item);
            Entry entry = snapshot.entry(item.key).orElse(null);
            if (item.given == null
                    ? entry == null
                    : item.isApplied && entry != null && entry.version().equals(item.given.version())) {
                setNeed(item, NO_NEED);
                continue;
            }
            boolean isGone = item.given != null && (entry == null || !entry.isSameCreationAs(item.given));
            item.given = isGone ? item.given : entry;
            item.isApplied = false;
            return begin(new Call(isGone ? Action.REMOVE : Action.APPLY, item, isRetry));
        }
        return null;
    }

    /** {@code isInPlace} is what a check found. */
    void succeeded(Call call, boolean isInPlace) {
        Item item = end(call);
        item.error = null;
        item.backoff = null;
        if (call.action == Action.REMOVE) {
            item.given = null;
        } else if (call.action == Action.APPLY) {
            item.isApplied = true;
            setNeed(item, item.needSinceCall);
        } else if (!isInPlace) {
            item.isApplied = false;
            setNeed(item, 0);
        }
        // After a removal the key is looked at again, since it may have been created anew.
        if (item.need != NO_NEED) {
            ready.add(item);
        }
    }

    /** Returns how many milliseconds to wait before {@link #retry}. */
    long failed(Call call, String error) {
        Item item = end(call);
        item.error = error;
        item.isApplied = false;
        setNeed(item, call.action == Action.CHECK ? 0 : item.need);
        item.restingAfter = call;
        if (item.backoff == null) {
            item.backoff = new Backoff(100, 30_000);
        }
        return item.needSinceCall != NO_NEED ? 0 : item.backoff.nextMillis();
    }

    void retry(Call failed) {
        if (failed.item.restingAfter == failed) {
            failed.item.restingAfter = null;
            dueRetries.add(failed.item);
        }
    }

    int unfinishedCount() {
        return unfinished.size();
    }

    boolean reflects(long revision) {
        return unfinished.stream().allMatch(item -> item.need > revision);
    }

    Map<String, String> failing() {
        Map<String, String> failing = new TreeMap<>();
        for (Item item : unfinished) {
            if (item.error != null) {
                failing.put(item.key, item.error);
            }
        }
        return failing;
    }

    /** Lists the unfinished keys, or if they are many, the prefix and the first that are failing. */
    void report(List<Json> work) {
        int room = Holdings.MOST_LISTED - work.size() - 1;
        boolean isFolded = unfinished.size() > room;
        long oldest = NO_NEED;
        for (Item item : unfinished) {
            oldest = Math.min(oldest, item.need);
            if (!isFolded || (item.error != null && room-- > 0)) {
                work.add(
                        new Json().with("key", item.key).with("need", item.need).with("error", item.error));
            }
        }
        if (isFolded && oldest != NO_NEED) {
            work.add(new Json().with("key", prefix).with("is_prefix", true).with("need", oldest));
        }
    }

    private void enqueue(String key, long need) {
        Item item = items.computeIfAbsent(key, Item::new);
        setNeed(item, Math.min(item.need, need));
        if (item.isRunning) {
            item.needSinceCall = Math.min(item.needSinceCall, need);
        } else if (!dueRetries.contains(item)) {
            // A new entry may be the cure, so a failing key does not sit out its back-off.
            item.restingAfter = null;
            ready.add(item);
        }
    }

    /** The sweep checks one key at a time, and only when there is no other work to start. */
    private @Nullable Call nextCheck() {
        while (!isChecking && !toCheck.isEmpty()) {
            Item item = items.get(toCheck.poll());
            if (item != null && item.need == NO_NEED) {
                isChecking = true;
                return begin(new Call(Action.CHECK, item, false));
            }
        }
        return null;
    }

    private Call begin(Call call) {
        running++;
        runningRetries += call.isRetry ? 1 : 0;
        call.item.isRunning = true;
        call.item.needSinceCall = NO_NEED;
        return call;
    }

    private Item end(Call call) {
        running--;
        runningRetries -= call.isRetry ? 1 : 0;
        isChecking &= call.action != Action.CHECK;
        call.item.isRunning = false;
        return call.item;
    }

    private void setNeed(Item item, long need) {
        item.need = need;
        if (need != NO_NEED) {
            unfinished.add(item);
            return;
        }
        unfinished.remove(item);
        if (item.given == null) {
            items.remove(item.key);
        }
    }

    static final class Call {
        final Action action;
        /** The entry to apply, or the one that was applied. */
        final Entry entry;

        private final Item item;
        private final boolean isRetry;

        private Call(Action action, Item item, boolean isRetry) {
            this.action = action;
            this.item = item;
            this.isRetry = isRetry;
            entry = requireNonNull(item.given);
        }
    }

    private static final class Item {
        final String key;
        /** What the reconciler was last given, unless it has removed that since. */
        @Nullable
        Entry given;

        boolean isApplied;
        boolean isRunning;
        long need = NO_NEED;
        long needSinceCall = NO_NEED;

        @Nullable
        String error;

        @Nullable
        Backoff backoff;

        @Nullable
        Call restingAfter;

        Item(String key) {
            this.key = key;
        }
    }
}
