package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import io.evenkeel.Commit;
import io.evenkeel.ConflictException;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.Snapshot;
import io.evenkeel.Version;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.exception.NotFoundException;
import org.apache.hugegraph.schema.IndexLabel;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.schema.VertexLabel;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.type.define.SchemaStatus;
import org.jspecify.annotations.Nullable;

/** Changes the stored schema in turn with other servers, and sends the notice of each change. */
final class SchemaWriter {

    private final SharedGraph graph;
    private final LegacyEvents legacyEvents;

    SchemaWriter(SharedGraph graph, LegacyEvents legacyEvents) {
        this.graph = graph;
        this.legacyEvents = legacyEvents;
    }

    /** Begins before the builder asks whether the name is free. */
    Statement beginAdd() {
        Statement statement = Statement.begin(true);
        try {
            prepare(membership -> statement.take(membership.adding, graph.requestTimeout));
            return statement;
        } catch (RuntimeException failure) {
            statement.close();
            throw failure;
        }
    }

    /** A lookup by name. An edit's own takes the element's lock, and gets a copy that readers do not see altered. */
    @Nullable
    SchemaElement lookUp(StoredSchema stored, HugeType type, String name) {
        Statement edit = Statement.editAwaiting(type);
        if (edit == null) {
            return graph.reader.get(stored, type, name);
        }
        lock(edit, type, name);
        return graph.reader.getOwnCopy(stored, type, name);
    }

    void add(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            write(statement, List.of(element), () -> stored.add(element), membership -> membership
                    .run
                    .announce(() -> put(Commit.create(), element), version -> graph.settle(membership.client, version))
                    .ifPresent(statement::wrote));
            legacyEvents.sendSoon(stored);
        }
    }

    void update(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            lock(statement, element.type(), element.name());
            rewrite(statement, stored, element, Commit.create());
            legacyEvents.sendSoon(stored);
        }
    }

    void remove(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            lock(statement, element.type(), element.name());
            if (readAgain(stored, element) != null) {
                Commit notice = Commit.create().delete(graph.keys.notice(element));
                edit(statement, List.of(element), () -> stored.remove(element), () -> notice);
                legacyEvents.sendSoon(stored);
            }
        }
    }

    /** A task that is cancelled still marks what it has left half done. */
    void setStatus(StoredSchema stored, SchemaElement element, SchemaStatus status) {
        Background.despiteInterrupt(() -> flip(stored, element, status));
    }

    private void flip(StoredSchema stored, SchemaElement element, SchemaStatus status) {
        try (Statement statement = Statement.begin(false)) {
            prepare(membership ->
                    membership.lockOf(element.type(), element.name()).takeForFlip(statement, graph.requestTimeout));
            SchemaElement copy = readAgain(stored, element);
            if (copy == null) {
                LOG.warn("The status of '{}' stays as it is, since it has been removed", element);
                return;
            }
            copy.status(status);
            // Two flips can cross, so that the later notice is of the earlier write. It is then refused.
            Commit notice = Commit.create();
            Snapshot seen = graph.join().client.read(Freshness.any());
            seen.entry(graph.keys.notice(copy)).ifPresent(last -> notice.ifVersion(last.key(), last.version()));
            rewrite(statement, stored, copy, notice);
            element.status(status);
        }
    }

    void addIndex(StoredSchema stored, SchemaLabel base, IndexLabel index) {
        if (base.equals(VertexLabel.OLAP_VL)) {
            add(stored, index);
            return;
        }
        try (Statement statement = Statement.begin(true)) {
            lock(statement, base.type(), base.name());
            SchemaLabel copy = (SchemaLabel) readAgain(stored, base);
            if (copy == null) {
                throw new NotFoundException("Can't index '%s', since it has been removed", base.name());
            }
            copy.addIndexLabel(index.id());
            // As one write, so that no trouble with a notice can leave an index that its label does not know.
            Runnable both = () -> {
                stored.add(index);
                stored.update(copy);
            };
            edit(statement, List.of(copy, index), both, () -> put(put(Commit.create(), copy), index));
            legacyEvents.sendSoon(stored);
        }
    }

    void detachIndex(StoredSchema stored, IndexLabel index) {
        SchemaElement base = index.olap() ? null : graph.reader.get(stored, index.baseType(), index.baseValue());
        if (base == null) {
            return;
        }
        try (Statement statement = Statement.begin(false)) {
            lock(statement, base.type(), base.name());
            SchemaLabel copy = (SchemaLabel) readAgain(stored, base);
            if (copy != null) {
                copy.removeIndexLabel(index.id());
                rewrite(statement, stored, copy, Commit.create());
                legacyEvents.sendSoon(stored);
            }
        }
    }

    /** Null if it is gone, even if another has its name. */
    private @Nullable SchemaElement readAgain(StoredSchema stored, SchemaElement old) {
        SchemaElement copy = graph.reader.getOwnCopy(stored, old.type(), old.name());
        return old.equals(copy) ? copy : null;
    }

    private void lock(Statement statement, HugeType type, String name) {
        prepare(membership -> membership.lockOf(type, name).takeForEdit(statement, graph.requestTimeout));
    }

    private void prepare(Consumer<Membership> step) {
        Transactions.unpinThread();
        try {
            step.accept(graph.requireInStep());
        } catch (EvenkeelException failure) {
            throw new HugeException(
                    "The schema of graph '%s' was not changed: %s", failure, graph.keys.graph, failure.getMessage());
        }
    }

    private Commit put(Commit notice, SchemaElement element) {
        return notice.put(graph.keys.notice(element), Notice.textOf(element));
    }

    private void rewrite(Statement statement, StoredSchema stored, SchemaElement element, Commit conditions) {
        edit(statement, List.of(element), () -> stored.update(element), () -> put(conditions, element));
    }

    /**
     * @param elements the first is the one that is locked
     * @param notice made after the write, which adds the time to a new element
     */
    private void edit(Statement statement, List<SchemaElement> elements, Runnable write, Supplier<Commit> notice) {
        SchemaElement locked = elements.get(0);
        write(statement, elements, write, membership -> {
            Version version = membership.client.commit(
                    membership.lockOf(locked.type(), locked.name()).end(notice.get()));
            statement.wrote(() -> graph.settle(membership.client, version));
        });
    }

    private void write(
            Statement statement, List<SchemaElement> elements, Runnable write, Consumer<Membership> announce) {
        SchemaElement element = elements.get(0);
        Membership membership = graph.requireInStep();
        prepare(unused -> membership.intent.beginWrite());
        boolean isAnnounced = false;
        try {
            checkFences(statement, element, "'%s' was not changed, since this server lost its claim first. Try again");
            write.run();
            // No notice is sent if this fails. Another server's may be the newer, and only a comparison can tell.
            checkFences(
                    statement,
                    element,
                    "'%s' was written, but this server lost its claim meanwhile, so it may have undone another"
                            + " server's change. Read it, and make again whatever change it lacks");
            announce.accept(membership);
            isAnnounced = true;
        } catch (ConflictException crossed) {
            LOG.debug("Two flips of '{}' crossed", element);
        } catch (EvenkeelException failure) {
            graph.meters.noticesLate.inc();
            LOG.warn(
                    "The change to '{}' is stored, but other servers hear of it late: {}",
                    element,
                    failure.getMessage());
        } finally {
            if (!isAnnounced) {
                elements.forEach(membership.notices::forget);
                membership.notices.doubt();
            }
            membership.intent.endWrite();
        }
    }

    private void checkFences(Statement statement, SchemaElement element, String consequence) {
        if (!statement.holdsItsFences()) {
            graph.meters.fencesLost.inc();
            throw new HugeException(consequence, element.name());
        }
    }
}
