package io.evenkeel.hugegraph;

import static java.util.Objects.requireNonNull;

import io.evenkeel.Change;
import io.evenkeel.Entry;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import java.util.Collection;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Pattern;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.backend.id.IdGenerator;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/** One graph's notices, by id and by name, as its listener last heard of them. Looking one up takes no lock. */
final class Notices implements Listener {
    private static final Pattern ID = Pattern.compile("-?\\d{1,18}");

    final Keys keys;
    private final Meters meters;
    private final Runnable dropData;
    private final Runnable compareSoon;
    private final Map<HugeType, Shelf> shelves = new EnumMap<>(HugeType.class);
    private final AtomicLong doubts = new AtomicLong(1);
    private volatile long doubtsResolved;

    /** @param dropData empties HugeGraph's caches of vertices and edges */
    Notices(Keys keys, Meters meters, Runnable dropData, Runnable compareSoon) {
        this.keys = keys;
        this.meters = meters;
        this.dropData = dropData;
        this.compareSoon = compareSoon;
        Notice.TYPES.forEach(type -> shelves.put(type, new Shelf(keys.notices(type))));
    }

    @Nullable
    Notice get(HugeType type, Id id) {
        return shelf(type).byId.get(id);
    }

    @Nullable
    Notice get(HugeType type, String name) {
        Shelf shelf = shelf(type);
        Id id = shelf.ids.get(name);
        Notice notice = id == null ? null : shelf.byId.get(id);
        return notice != null && notice.name.equals(name) ? notice : null;
    }

    Collection<Notice> all(HugeType type) {
        return shelf(type).byId.values();
    }

    /** Whether the notices have been compared with the stored schema since there was last a reason to doubt them. */
    boolean areComplete() {
        return doubtsResolved == doubts.get();
    }

    void forget(SchemaElement element) {
        Optional.ofNullable(get(element.type(), element.id())).ifPresent(Notice::forget);
    }

    void doubt() {
        doubts.incrementAndGet();
        compareSoon.run();
    }

    void resolveDoubtsBy(Runnable comparison) {
        long before = doubts.get();
        comparison.run();
        doubtsResolved = before;
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {
        if (changes.stream().anyMatch(change -> change.isPrefix() && change.affectsPrefix(keys.schema))) {
            onReset(next);
            return;
        }
        for (Change change : changes) {
            if (change.key().equals(keys.intent)) {
                compareSoon.run();
            }
            shelves.forEach((type, shelf) -> {
                if (change.key().startsWith(shelf.prefix)) {
                    Optional<Entry> entry = next.entry(change.key());
                    shelf.set(change.key(), entry.orElse(null));
                    meters.changesHeard.inc();
                    if (entry.isEmpty() && type != HugeType.INDEX_LABEL) {
                        dropData.run();
                    }
                }
            });
        }
    }

    @Override
    public void onReset(Snapshot next) {
        doubt();
        load(next);
        dropData.run();
        meters.fullClears.inc();
    }

    void load(Snapshot snapshot) {
        for (Shelf shelf : shelves.values()) {
            shelf.byId.clear();
            shelf.ids.clear();
            snapshot.list(shelf.prefix).forEach(entry -> shelf.set(entry.key(), entry));
        }
    }

    private Shelf shelf(HugeType type) {
        return requireNonNull(shelves.get(type));
    }

    private static final class Shelf {
        final String prefix;
        final Map<Id, Notice> byId = new ConcurrentHashMap<>();
        final Map<String, Id> ids = new ConcurrentHashMap<>();

        Shelf(String prefix) {
            this.prefix = prefix;
        }

        void set(String key, @Nullable Entry entry) {
            String number = key.substring(prefix.length());
            // Anything else was put there by hand, and the next comparison deletes it.
            if (!ID.matcher(number).matches()) {
                return;
            }
            Id id = IdGenerator.of(Long.parseLong(number));
            Notice notice = entry == null ? null : new Notice(id, entry.string());
            Notice old = notice == null ? byId.remove(id) : byId.put(id, notice);
            if (old != null && (notice == null || !old.name.equals(notice.name))) {
                ids.remove(old.name, id);
            }
            if (notice != null) {
                ids.put(notice.name, id);
            }
        }
    }
}
