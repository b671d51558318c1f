package io.evenkeel.hugegraph;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Version;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.exception.NotFoundException;
import org.apache.hugegraph.schema.IndexLabel;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.schema.VertexLabel;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.type.define.SchemaStatus;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Changes the stored schema in turn with other servers, and sends the notice of each change. */
final class SchemaWriter {
    private static final Logger LOG = LoggerFactory.getLogger(SchemaWriter.class);
    private static final Duration BETWEEN_LEGACY_EVENTS = Duration.ofMillis(550);

    private final SharedGraph graph;
    private final boolean sendsLegacyEvent;
    private final AtomicBoolean isLegacyEventDue = new AtomicBoolean();

    SchemaWriter(SharedGraph graph, boolean sendsLegacyEvent) {
        this.graph = graph;
        this.sendsLegacyEvent = sendsLegacyEvent;
    }

    /** Begins before the builder asks whether the name is free. */
    Statement beginAdd() {
        Statement statement = Statement.begin(true);
        try {
            take(statement, graph.requireInStep().adding);
            return statement;
        } catch (RuntimeException failure) {
            statement.close();
            throw failure;
        }
    }

    /** A lookup by name. An edit's own takes the element's turn, and gets a copy that readers do not see altered. */
    @Nullable
    SchemaElement lookUp(StoredSchema stored, HugeType type, String name) {
        Statement edit = Statement.editAwaitingSubject();
        if (edit == null) {
            return graph.reader.get(stored, type, name);
        }
        take(edit, graph.requireInStep().editing(type, name));
        return graph.reader.getOwnCopy(stored, type, name);
    }

    void add(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            write(statement, element, stored::add, true);
            sendLegacyEventSoon(stored);
        }
    }

    void update(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            takeTurnOf(statement, element);
            write(statement, element, stored::update, true);
            sendLegacyEventSoon(stored);
        }
    }

    void remove(StoredSchema stored, SchemaElement element) {
        try (Statement statement = Statement.begin(true)) {
            takeTurnOf(statement, element);
            write(statement, element, stored::remove, false);
            sendLegacyEventSoon(stored);
        }
    }

    void setStatus(StoredSchema stored, SchemaElement element, SchemaStatus status) {
        try (Statement statement = Statement.begin(false)) {
            SchemaElement copy = readAgain(statement, stored, element);
            if (copy == null) {
                LOG.warn("The status of '{}' stays as it is, since it has been removed", element);
                return;
            }
            copy.status(status);
            write(statement, copy, stored::update, true);
            element.status(status);
        }
    }

    void addIndex(StoredSchema stored, SchemaLabel base, IndexLabel index) {
        if (base.equals(VertexLabel.OLAP_VL)) {
            add(stored, index);
            return;
        }
        try (Statement statement = Statement.begin(true)) {
            SchemaLabel copy = (SchemaLabel) readAgain(statement, stored, base);
            if (copy == null) {
                throw new NotFoundException("Can't index '%s', since it has been removed", base.name());
            }
            add(stored, index);
            copy.addIndexLabel(index.id());
            write(statement, copy, stored::update, true);
        }
    }

    void detachIndex(StoredSchema stored, IndexLabel index) {
        SchemaElement base = index.olap() ? null : graph.reader.get(stored, index.baseType(), index.baseValue());
        try (Statement statement = Statement.begin(false)) {
            SchemaLabel copy = base == null ? null : (SchemaLabel) readAgain(statement, stored, base);
            if (copy != null) {
                copy.removeIndexLabel(index.id());
                write(statement, copy, stored::update, true);
                sendLegacyEventSoon(stored);
            }
        }
    }

    /** HugeGraph writes an element whole, so to alter an old copy would undo others' changes. Null if it is gone. */
    private @Nullable SchemaElement readAgain(Statement statement, StoredSchema stored, SchemaElement old) {
        takeTurnOf(statement, old);
        SchemaElement copy = graph.reader.getOwnCopy(stored, old.type(), old.name());
        return old.equals(copy) ? copy : null;
    }

    private void takeTurnOf(Statement statement, SchemaElement element) {
        take(statement, graph.requireInStep().editing(element.type(), element.name()));
    }

    private void take(Statement statement, Turn turn) {
        Transactions.unpinThread();
        try {
            statement.take(turn, graph.requestTimeout);
        } catch (EvenkeelException failure) {
            throw unreachable(failure);
        }
    }

    private void write(Statement statement, SchemaElement element, Consumer<SchemaElement> write, boolean remains) {
        Membership membership = graph.requireInStep();
        try {
            membership.intent.beginWrite();
        } catch (EvenkeelException failure) {
            throw unreachable(failure);
        }
        boolean isAnnounced = false;
        try {
            if (!statement.holdsItsTurns()) {
                throw lostTurn("'%s' was not changed, since this server lost its claim first. Try again", element);
            }
            write.accept(element);
            boolean wasAlone = statement.holdsItsTurns();
            // Without the turn, another server's notice may be the newer, and only a comparison can tell.
            isAnnounced = wasAlone && announce(statement, membership.client, element, remains);
            if (!wasAlone) {
                throw lostTurn(
                        "'%s' was written, but this server lost its claim meanwhile, so it may have undone another"
                                + " server's change. Read it, and make again whatever change it lacks",
                        element);
            }
        } finally {
            if (!isAnnounced) {
                Optional.ofNullable(membership.notices.get(element.type(), element.id()))
                        .ifPresent(Notice::forget);
                membership.notices.doubt();
            }
            membership.intent.endWrite();
        }
    }

    private boolean announce(Statement statement, Evenkeel client, SchemaElement element, boolean remains) {
        String key = graph.keys.notice(element);
        try {
            Version version = client.commit(
                    remains
                            ? Commit.create().put(key, Notice.textOf(element))
                            : Commit.create().delete(key));
            statement.wrote(() -> graph.settle(client, version));
            return true;
        } catch (EvenkeelException failure) {
            graph.meters.noticesLate.inc();
            LOG.warn("The change to {} is stored, but other servers hear of it late: {}", key, failure.getMessage());
            return false;
        }
    }

    /** One event covers all the changes before it. */
    private void sendLegacyEventSoon(StoredSchema stored) {
        if (!sendsLegacyEvent || isLegacyEventDue.getAndSet(true)) {
            return;
        }
        Background.after(BETWEEN_LEGACY_EVENTS, () -> {
            isLegacyEventDue.set(false);
            try {
                stored.sendLegacyEvent();
                graph.meters.legacyEvents.inc();
            } catch (RuntimeException failure) {
                LOG.warn("Servers without Evenkeel were not told of a change to graph '{}'", graph.keys.graph, failure);
            }
        });
    }

    private HugeException lostTurn(String message, SchemaElement element) {
        graph.meters.fencesLost.inc();
        return new HugeException(message, element.name());
    }

    private HugeException unreachable(EvenkeelException failure) {
        return new HugeException(
                "The schema of graph '%s' was not changed, since Evenkeel cannot reach its store: %s",
                failure, graph.keys.graph, failure.getMessage());
    }
}
