package io.evenkeel.phoenix;

import static java.util.stream.Collectors.toList;

import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Pin;
import java.sql.SQLException;
import java.sql.SQLTransactionRollbackException;
import java.sql.SQLTransientException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.phoenix.jdbc.PhoenixConnection;
import org.apache.phoenix.parse.BindableStatement;
import org.apache.phoenix.parse.DMLStatement;
import org.apache.phoenix.parse.UpsertStatement;
import org.apache.phoenix.query.QueryConstants;
import org.apache.phoenix.schema.PTable;
import org.jspecify.annotations.Nullable;

/** One connection's uncommitted writes, and the pins that make others' DDL wait for them. */
final class Writes {
    private static final String RETRY = "40001";
    private static final String COMPLETION_UNKNOWN = "40003";

    private final PhoenixConnection connection;
    private final Services services;
    private final Catalog catalog;
    private final Evenkeel client;
    private final Map<String, Pin> pins = new ConcurrentHashMap<>();

    /** Each table that is written, and its ancestors, as they were when they were pinned. */
    private final Map<String, PTable> definitions = new ConcurrentHashMap<>();

    private int runningStatements;
    private boolean mayHaveSent;

    Writes(PhoenixConnection connection, Services services, Catalog catalog) {
        this.connection = connection;
        this.services = services;
        this.catalog = catalog;
        client = services.cluster.client;
    }

    /** Runs statements, of which any may be an upsert or a delete. */
    <T> T run(List<BindableStatement> statements, Work<T> work) throws SQLException {
        return endingAfter(() -> {
            runningStatements++;
            try {
                for (BindableStatement statement : statements) {
                    if (statement instanceof DMLStatement) {
                        pin(catalog.fullName(
                                ((DMLStatement) statement).getTable().getName()));
                        mayHaveSent |= connection.getAutoCommit() && !isUpsertOfValues(statement);
                    }
                }
                return work.run();
            } finally {
                runningStatements--;
            }
        });
    }

    void commit(Work<?> send) throws SQLException {
        endingAfter(() -> {
            try {
                checkBeforeSending();
            } catch (SQLException refusal) {
                connection.getMutationState().rollback();
                if (mayHaveSent) {
                    throw new SQLException(
                            "Some rows may have been written, and the rest were not, since this client lost touch with"
                                    + " the others or its tables changed. Read them before you run the statement again",
                            COMPLETION_UNKNOWN,
                            refusal);
                }
                throw refusal;
            }
            mayHaveSent = !pins.isEmpty();
            return send.run();
        });
    }

    void rollback(Work<?> discard) throws SQLException {
        endingAfter(discard);
    }

    void release() {
        pins.values().forEach(Pin::close);
        pins.clear();
        definitions.clear();
        mayHaveSent = false;
    }

    /** A table's ancestors are known only once it is resolved, so it is resolved until all had been pinned before. */
    private void pin(String fullName) throws SQLException {
        if (definitions.containsKey(fullName) || fullName.startsWith(QueryConstants.SYSTEM_SCHEMA_NAME + ".")) {
            return;
        }
        if (!client.isInStep()) {
            client.catchUp();
        }
        while (true) {
            services.forgetUnshared();
            List<PTable> lineage = catalog.lineage(fullName);
            List<String> keys = lineage.stream().map(Keys::of).collect(toList());
            if (pins.keySet().containsAll(keys)) {
                lineage.forEach(table -> definitions.putIfAbsent(table.getName().getString(), table));
                return;
            }
            try {
                keys.forEach(key -> pins.computeIfAbsent(key, client::pin));
            } catch (EvenkeelException failure) {
                throw new SQLTransientException(
                        "Nothing was written, since others' DDL could not be made to wait for it: "
                                + failure.getMessage(),
                        RETRY,
                        failure);
            }
        }
    }

    private void checkBeforeSending() throws SQLException {
        if (!arePinsValid()) {
            throw new SQLTransactionRollbackException(
                    "The commit was refused, since this client lost touch with the others while the transaction was"
                            + " open, and its tables may have changed. Run the transaction again",
                    RETRY);
        }
        for (PTable before : definitions.values()) {
            if (!Layouts.agree(before, catalog.current(before.getName().getString()))) {
                throw new SQLTransactionRollbackException(
                        "The commit was refused, since " + Catalog.quoted(before)
                                + " has been made again with other columns. Run the transaction again",
                        RETRY);
            }
        }
    }

    /** Lets the pins go once nothing is left to send. What the last check finds outranks any other failure. */
    private <T> T endingAfter(Work<T> work) throws SQLException {
        T result;
        try {
            result = work.run();
        } catch (SQLException | RuntimeException failure) {
            endIfDone(failure);
            throw failure;
        }
        endIfDone(null);
        return result;
    }

    private void endIfDone(@Nullable Exception failure) throws SQLException {
        if (pins.isEmpty()
                || runningStatements > 0
                || !connection.getMutationState().isEmpty()
                || connection.getMutationState().isTransactionStarted()) {
            return;
        }
        try {
            // HBase cannot refuse a client that froze between the first check and its send.
            Optional<String> remedy = mayHaveSent && !arePinsValid() ? remedy() : Optional.empty();
            if (remedy.isPresent()) {
                throw new SQLException(
                        (failure == null ? "The rows were written" : "Some rows may have been written")
                                + ", but this client lost touch with the others meanwhile. " + remedy.get(),
                        COMPLETION_UNKNOWN,
                        failure);
            }
        } finally {
            release();
        }
    }

    /** Empty if the tables are as they were: an index that is made from now on will find the rows. */
    private Optional<String> remedy() {
        List<String> rebuilds = new ArrayList<>();
        for (PTable before : definitions.values()) {
            String name = Catalog.quoted(before);
            PTable now;
            try {
                now = connection.getTableNoCache(before.getName().getString());
            } catch (SQLException failure) {
                return Optional.of("If " + name + " has an index that was made or built in that time, drop it"
                        + " and make it again. The server could not say: " + failure.getMessage());
            }
            if (!Layouts.agree(before, now)) {
                return Optional.of(name + " was made again with other columns in that time: delete the rows from it");
            }
            Layouts.changedIndexes(before, now).forEach(index -> rebuilds.add(rebuilding(index, name)));
        }
        return rebuilds.isEmpty()
                ? Optional.empty()
                : Optional.of(
                        "An index that was built in that time may lack them. Run: " + String.join("; ", rebuilds));
    }

    private static String rebuilding(PTable index, String table) {
        String both = Catalog.quoted(index.getTableName().getString()) + " ON " + table;
        // Where indexes share an HBase table, REBUILD deletes the old entries with markers that hide the new ones too.
        return index.getViewIndexId() == null
                ? "ALTER INDEX " + both + " REBUILD"
                : "DROP INDEX " + both + ", and then its CREATE INDEX again";
    }

    /** A pin that has only outlived a pause is good again once the client has heard that its session stands. */
    private boolean arePinsValid() {
        return pins.values().stream().allMatch(pin -> pin.isValid() || (client.catchUp() && pin.isValid()));
    }

    /** Any other write, with auto-commit on, may reach the servers before its commit. */
    private static boolean isUpsertOfValues(BindableStatement statement) {
        return statement instanceof UpsertStatement && ((UpsertStatement) statement).getSelect() == null;
    }
}
