package io.evenkeel.phoenix;

import java.sql.BatchUpdateException;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import org.apache.phoenix.exception.SQLExceptionCode;
import org.apache.phoenix.exception.SQLExceptionInfo;
import org.apache.phoenix.jdbc.PhoenixConnection;
import org.apache.phoenix.jdbc.PhoenixPreparedStatement;
import org.apache.phoenix.jdbc.PhoenixStatement;
import org.apache.phoenix.parse.BindableStatement;
import org.apache.phoenix.parse.DMLStatement;
import org.apache.phoenix.parse.DropIndexStatement;
import org.apache.phoenix.parse.TableName;
import org.apache.phoenix.schema.PTable;
import org.apache.phoenix.util.SchemaUtil;

/** It is Phoenix's own connection, so whatever is unwrapped from it, or leads back to it, is guarded too. */
final class GuardedConnection extends PhoenixConnection {
    private final Services services;
    private final Catalog catalog;
    private final Writes writes;

    GuardedConnection(Services services, String url, Properties info) throws SQLException {
        super(services, url, info);
        this.services = services;
        catalog = new Catalog(this, services);
        writes = new Writes(this, services, catalog);
    }

    @Override
    public Statement createStatement() throws SQLException {
        requireOpen();
        return createStatement(unused -> new GuardedStatement(this));
    }

    @Override
    public PreparedStatement prepareStatement(String sql) throws SQLException {
        requireOpen();
        GuardedPreparedStatement prepared = new GuardedPreparedStatement(this, sql);
        // This has it closed with the connection.
        createStatement(unused -> prepared);
        return prepared;
    }

    @Override
    public void commit() throws SQLException {
        writes.commit(() -> {
            super.commit();
            return this;
        });
    }

    @Override
    public void rollback() throws SQLException {
        writes.rollback(() -> {
            super.rollback();
            return this;
        });
    }

    @Override
    public synchronized void close() throws SQLException {
        try {
            super.close();
        } finally {
            writes.release();
        }
    }

    /** Runs what Phoenix's parser has made of a statement of {@code owner}'s. */
    <T> T execute(PhoenixStatement owner, BindableStatement parsed, Work<T> work) throws SQLException {
        requireOpen();
        if (SchemaChange.target(parsed).isEmpty()) {
            return writes.run(List.of(parsed), work);
        }
        if (parsed instanceof DropIndexStatement) {
            retire((DropIndexStatement) parsed, owner.getQueryTimeout());
        }
        Duration patience = Duration.ofMillis(owner.getQueryTimeoutInMillis());
        return new SchemaChange(services, catalog, getTenantId(), parsed, patience).run(work);
    }

    /** DDL discards what its connection has not committed, so a batch that has any runs one statement at a time. */
    int[] executeBatch(PhoenixStatement owner, List<PhoenixPreparedStatement> batch, Work<int[]> together)
            throws SQLException {
        requireOpen();
        List<BindableStatement> parsed = new ArrayList<>();
        for (PhoenixPreparedStatement statement : batch) {
            parsed.add(((GuardedPreparedStatement) statement).parsed());
        }
        int[] counts = new int[batch.size()];
        int done = 0;
        try {
            if (parsed.stream().map(SchemaChange::target).noneMatch(Optional::isPresent)) {
                return writes.run(parsed, together);
            }
            for (PhoenixPreparedStatement statement : batch) {
                statement.setQueryTimeout(owner.getQueryTimeout());
                counts[done] = statement.executeUpdate();
                done++;
            }
            batch.clear();
            return counts;
        } catch (BatchUpdateException failure) {
            throw ended(failure);
        } catch (SQLException failure) {
            throw new BatchUpdateException(
                    failure.getMessage(),
                    failure.getSQLState(),
                    failure.getErrorCode(),
                    Arrays.copyOf(counts, done),
                    failure);
        }
    }

    /** Phoenix resolves the table of a write from its cache, however old that is. */
    void refreshTarget(BindableStatement parsed) throws SQLException {
        if (parsed instanceof DMLStatement) {
            catalog.lineage(catalog.fullName(((DMLStatement) parsed).getTable().getName()));
        }
    }

    /** Phoenix deletes an index's data within the statement, so all clients must have stopped using it before. */
    private void retire(DropIndexStatement drop, int timeout) throws SQLException {
        TableName name = drop.getTableName();
        String table = SchemaUtil.getTableName(name.getSchemaName(), name.getTableName());
        // ALTER INDEX heeds the connection's schema and DROP INDEX does not, so the two could mean different tables.
        Optional<PTable> parent = table.equals(catalog.fullName(name)) ? catalog.onServer(table) : Optional.empty();
        String index = drop.getIndexName().getName();
        if (parent.isPresent()
                && parent.get().getIndexes().stream()
                        .anyMatch(it -> it.getTableName().getString().equals(index)
                                && table.equals(it.getParentName().getString())
                                && Objects.equals(it.getTenantId(), getTenantId())
                                && !it.getIndexState().isDisabled())) {
            try (Statement disable = createStatement()) {
                disable.setQueryTimeout(timeout);
                disable.execute(
                        "ALTER INDEX " + Catalog.quoted(index) + " ON " + Catalog.quoted(parent.get()) + " DISABLE");
            } catch (SQLTimeoutException waiting) {
                throw new SQLTimeoutException(
                        "The index was disabled and not yet dropped, so run the statement again. "
                                + waiting.getMessage(),
                        waiting);
            }
        }
    }

    /** With auto-commit on, Phoenix leaves a failed batch's first rows unsent, and their pins would hold up DDL. */
    private BatchUpdateException ended(BatchUpdateException failure) throws SQLException {
        if (getAutoCommit() && failure.getUpdateCounts() == null) {
            rollback();
        } else if (getAutoCommit()) {
            commit();
        }
        if (failure.getSQLState() != null || !(failure.getCause() instanceof SQLException)) {
            return failure;
        }
        SQLException cause = (SQLException) failure.getCause();
        return new BatchUpdateException(
                cause.getMessage(), cause.getSQLState(), cause.getErrorCode(), failure.getUpdateCounts(), cause);
    }

    private void requireOpen() throws SQLException {
        if (isClosed()) {
            throw new SQLExceptionInfo.Builder(SQLExceptionCode.CONNECTION_CLOSED)
                    .build()
                    .buildException();
        }
    }
}
