package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;
import static java.util.Objects.requireNonNull;

import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.Snapshot;
import java.util.ArrayList;
import java.util.List;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.schema.EdgeLabel;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.schema.VertexLabel;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/** Answers from the notices, and loads the one element that a notice lacks. */
final class SchemaReader {
    /** A read that disagrees with its notice has most often come between a write and the next notice. */
    private static final int READS_BEFORE_COMPARING = 3;

    /** About how many elements a scan reads in the time that one takes to load by itself. */
    private static final int SCANNED_PER_LOAD = 20;

    private final SharedGraph graph;
    private final Object comparing = new Object();

    SchemaReader(SharedGraph graph) {
        this.graph = graph;
    }

    @Nullable
    SchemaElement get(StoredSchema stored, HugeType type, Id id) {
        Membership membership = graph.trusted();
        SchemaElement kept = membership == null ? null : hit(membership.notices.get(type, id));
        return kept != null ? kept : keep(load(new Lookup(stored, type, id, null)));
    }

    @Nullable
    SchemaElement get(StoredSchema stored, HugeType type, String name) {
        Membership membership = graph.trusted();
        SchemaElement kept = membership == null ? null : hit(membership.notices.get(type, name));
        return kept != null ? kept : keep(load(new Lookup(stored, type, null, name)));
    }

    /** The element as it is stored, for the caller to alter. */
    @Nullable
    SchemaElement getOwnCopy(StoredSchema stored, HugeType type, String name) {
        return load(new Lookup(stored, type, null, name));
    }

    List<SchemaElement> getAll(StoredSchema stored, HugeType type) {
        hearOfAdds();
        Membership membership = graph.trusted();
        if (membership == null || !membership.notices.areComplete()) {
            graph.meters.readsThrough.inc();
            return stored.readAll(type);
        }
        List<Notice> notices = new ArrayList<>(membership.notices.all(type));
        if (!membership.notices.areComplete()) {
            // They were being cleared meanwhile.
            return stored.readAll(type);
        }
        long missing =
                notices.stream().filter(notice -> notice.element() == null).count();
        if (missing > 1 + notices.size() / SCANNED_PER_LOAD) {
            graph.meters.loads.inc();
            stored.readAll(type).forEach(this::keep);
        }
        List<SchemaElement> all = new ArrayList<>(notices.size());
        for (Notice notice : notices) {
            SchemaElement element = get(stored, type, notice.id);
            if (element != null) {
                all.add(element);
            }
        }
        return all;
    }

    /** What has taken the place of {@code label}, which a cached vertex or edge, or a script's variable, still holds. */
    SchemaLabel current(SchemaLabel label) {
        Membership membership = graph.trusted();
        if (membership == null || label.longId() <= 0 || label.undefined()) {
            return label;
        }
        Notice notice = membership.notices.get(label.type(), label.id());
        SchemaElement current = notice == null ? null : notice.element();
        if (current == null) {
            current = get(((GuardedSchema) graph.params.schemaTransaction()).stored(), label.type(), label.id());
        }
        // A graph that has been cleared gives its ids out again.
        if (current != null && current.name().equals(label.name())) {
            return (SchemaLabel) current;
        }
        return label instanceof VertexLabel
                ? VertexLabel.undefined(label.graph(), label.id())
                : EdgeLabel.undefined(label.graph(), label.id());
    }

    private void hearOfAdds() {
        Membership membership = graph.trusted();
        if (membership != null && membership.mayLackAdds()) {
            membership.client.catchUp();
        }
    }

    private @Nullable SchemaElement hit(@Nullable Notice notice) {
        SchemaElement kept = notice == null ? null : notice.element();
        if (kept != null) {
            graph.meters.hits.inc();
        }
        return kept;
    }

    private @Nullable SchemaElement keep(@Nullable SchemaElement loaded) {
        Membership membership = graph.trusted();
        Notice notice =
                loaded == null || membership == null ? null : membership.notices.get(loaded.type(), loaded.id());
        if (notice != null && loaded != null) {
            notice.keepIfDescribed(loaded);
        }
        return loaded;
    }

    private @Nullable SchemaElement load(Lookup lookup) {
        for (int reads = 1; ; reads++) {
            SchemaElement loaded = lookup.read();
            if (loaded == null) {
                hearOfAdds();
            }
            Membership membership = graph.trusted();
            if (membership == null || !membership.client.isInStep()) {
                graph.meters.readsThrough.inc();
                return loaded;
            }
            graph.meters.loads.inc();
            if (lookup.agrees(membership.notices, loaded)) {
                return loaded;
            }
            if (reads == READS_BEFORE_COMPARING) {
                return compare(membership, lookup);
            }
            membership.client.catchUp();
        }
    }

    /** Finds out which of the read and the notice was behind. */
    private @Nullable SchemaElement compare(Membership membership, Lookup lookup) {
        synchronized (comparing) {
            SchemaElement again = lookup.read();
            if (lookup.agrees(membership.notices, again)) {
                return again;
            }
            Snapshot before = membership.client.read(Freshness.any());
            List<SchemaElement> all = lookup.stored.readAllFresh(lookup.type);
            try {
                membership.comparison.mend(before, lookup.type, all);
            } catch (EvenkeelException failure) {
                LOG.debug("The notices of graph '{}' stay behind for now", graph.keys.graph, failure);
            }
            return all.stream().filter(lookup::isFor).findAny().orElse(null);
        }
    }

    /** An element that is asked for by id or else by name. */
    private static final class Lookup {
        final StoredSchema stored;
        final HugeType type;
        private final @Nullable Id id;
        private final @Nullable String name;

        Lookup(StoredSchema stored, HugeType type, @Nullable Id id, @Nullable String name) {
            this.stored = stored;
            this.type = type;
            this.id = id;
            this.name = name;
        }

        @Nullable
        SchemaElement read() {
            return id != null ? stored.read(type, id) : stored.read(type, requireNonNull(name));
        }

        boolean isFor(SchemaElement element) {
            return element.id().equals(id) || element.name().equals(name);
        }

        boolean agrees(Notices notices, @Nullable SchemaElement loaded) {
            if (loaded == null) {
                return (id != null ? notices.get(type, id) : notices.get(type, requireNonNull(name))) == null;
            }
            Notice notice = notices.get(type, loaded.id());
            if (notice != null) {
                return notice.describes(loaded);
            }
            // Servers without the plugin can give one name two ids, and there may be data under the one that lost.
            return id != null && notices.get(type, loaded.name()) != null;
        }
    }
}
