package io.evenkeel.spring;

import com.github.benmanes.caffeine.cache.Caffeine;
import io.evenkeel.Change;
import io.evenkeel.Evenkeel;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * What all the caches hold. It drops what changes, and refuses a fill that a change has overtaken.
 *
 * <p>Its monitor is taken inside the client's lock, so nothing that holds it calls the client.
 */
final class Contents implements Listener {
    /** Keys share these slots, so memory is fixed. Sharing one costs at worst a fill that is not kept. */
    private static final int SLOTS = 1 << 14;

    private final Evenkeel keel;
    private final AtomicBoolean hasWarnedOfScope = new AtomicBoolean();
    private final Map<String, Shelf> shelves = new HashMap<>();
    private final long[] droppedAt = new long[SLOTS];
    /** For a cache that is first used later, by a transaction that is already running. */
    private long anyClearedAt;
    /** It moves when a drop is complete: a load that began meanwhile may have used another value of the same drop. */
    private volatile long drops;

    private boolean isClosed;

    Contents(Evenkeel keel) {
        this.keel = keel;
    }

    synchronized Shelf shelf(String prefix, Caffeine<Object, Object> builder) {
        return shelves.computeIfAbsent(prefix, absent -> new Shelf(prefix, builder, anyClearedAt));
    }

    Moment now() {
        return new Moment(keel.beginLoad().none(), drops);
    }

    @Nullable
    Kept get(Shelf shelf, String storeKey) {
        return keel.isInStep() ? shelf.values.getIfPresent(storeKey) : null;
    }

    boolean isCurrent(Fill fill) {
        return !fill.began().load().isOvertaken() && wouldHearOf(fill) && isUnchanged(fill);
    }

    void keep(Fill fill, @Nullable Object value) {
        // A narrower scope that comes after this test is a reset, which overtakes the load.
        if (wouldHearOf(fill)) {
            fill.began().load().ifCurrent(() -> putIfUnchanged(fill, value));
        }
    }

    synchronized void drop(Collection<Eviction> evictions) {
        long drop = drops + 1;
        for (Eviction eviction : evictions) {
            Shelf shelf = shelves.get(eviction.prefix());
            String key = eviction.key();
            if (key == null) {
                anyClearedAt = drop;
                if (shelf != null && shelf.clearedAt != drop) {
                    shelf.clearedAt = drop;
                    shelf.invalidated.add(shelf.values.estimatedSize());
                    shelf.values.invalidateAll();
                }
            } else {
                droppedAt[slot(key)] = drop;
                if (shelf != null && shelf.values.asMap().remove(key) != null) {
                    shelf.invalidated.increment();
                }
            }
        }
        drops = drop;
    }

    @Override
    public synchronized void onChanges(List<Change> changes, Snapshot next) {
        List<Eviction> evictions = new ArrayList<>();
        for (Change change : changes) {
            String prefix = CacheKeys.prefixIn(change.key());
            if (prefix != null) {
                evictions.add(new Eviction(prefix, change.isPrefix() ? null : change.key()));
            } else if (change.isPrefix() && change.affectsPrefix(CacheKeys.ROOT)) {
                evictions.addAll(everything());
            }
        }
        drop(evictions);
    }

    @Override
    public synchronized void onReset(Snapshot next) {
        drop(everything());
    }

    synchronized void close() {
        isClosed = true;
        drop(everything());
    }

    private boolean wouldHearOf(Fill fill) {
        boolean isHeard = keel.hearsOf(fill.storeKey());
        if (!isHeard && !hasWarnedOfScope.getAndSet(true)) {
            LogFactory.getLog(Contents.class)
                    .warn("values are not cached, since this token would not hear of their eviction; let it read and"
                            + " write the prefix " + CacheKeys.ROOT);
        }
        return isHeard;
    }

    private List<Eviction> everything() {
        // The root stands for the caches that do not exist yet.
        List<Eviction> evictions = new ArrayList<>(List.of(Eviction.whole(CacheKeys.ROOT)));
        shelves.keySet().forEach(prefix -> evictions.add(Eviction.whole(prefix)));
        return evictions;
    }

    private synchronized void putIfUnchanged(Fill fill, @Nullable Object value) {
        if (isUnchanged(fill)) {
            fill.shelf().values.put(fill.storeKey(), new Kept(fill.key(), value));
            fill.shelf().puts.increment();
        }
    }

    private synchronized boolean isUnchanged(Fill fill) {
        return !isClosed
                && Math.max(fill.shelf().clearedAt, droppedAt[slot(fill.storeKey())])
                        <= fill.began().drops();
    }

    private static int slot(String key) {
        return Math.floorMod(key.hashCode(), SLOTS);
    }
}
