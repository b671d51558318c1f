package io.evenkeel.phoenix;

import static java.util.stream.Collectors.toList;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Intent;
import io.evenkeel.TimeoutException;
import io.evenkeel.Version;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.hbase.HConstants;
import org.apache.phoenix.parse.AlterIndexStatement;
import org.apache.phoenix.parse.AlterTableStatement;
import org.apache.phoenix.parse.BindableStatement;
import org.apache.phoenix.parse.CreateIndexStatement;
import org.apache.phoenix.parse.CreateTableStatement;
import org.apache.phoenix.parse.DropIndexStatement;
import org.apache.phoenix.parse.DropTableStatement;
import org.apache.phoenix.parse.SingleTableStatement;
import org.apache.phoenix.parse.TableName;
import org.apache.phoenix.schema.PIndexState;
import org.apache.phoenix.schema.PName;
import org.apache.phoenix.schema.PTable;
import org.apache.phoenix.schema.PTableType;
import org.apache.phoenix.util.SchemaUtil;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One statement of DDL: it takes an intent, runs, touches what it has changed, and waits until all clients have that. */
final class SchemaChange {
    private static final Logger LOG = LoggerFactory.getLogger("io.evenkeel");
    private static final Duration BETWEEN_REPORTS = Duration.ofSeconds(20);

    private final Services services;
    private final Catalog catalog;
    private final BindableStatement statement;
    private final Duration patience;
    private final @Nullable PName tenant;
    private final Evenkeel client;

    /** A definition depends on the keys of its ancestors, so one touch reaches a table's indexes and views too. */
    private final Set<String> keys = new TreeSet<>();

    private final List<PTable> tables = new ArrayList<>();
    private boolean isYetToBuild;

    SchemaChange(
            Services services,
            Catalog catalog,
            @Nullable PName tenant,
            BindableStatement statement,
            Duration patience) {
        this.services = services;
        this.catalog = catalog;
        this.tenant = tenant;
        this.statement = statement;
        this.patience = patience;
        client = services.cluster.client;
        isYetToBuild = statement instanceof CreateIndexStatement
                || (statement instanceof AlterIndexStatement
                        && ((AlterIndexStatement) statement).getIndexState() == PIndexState.REBUILD);
    }

    /** What the statement changes, if it is DDL. An index that is not there yet goes by its table. */
    static Optional<TableName> target(BindableStatement statement) {
        if (statement instanceof CreateTableStatement) {
            return Optional.of(((CreateTableStatement) statement).getTableName());
        }
        if (statement instanceof DropTableStatement) {
            return Optional.of(((DropTableStatement) statement).getTableName());
        }
        if (statement instanceof DropIndexStatement) {
            return Optional.of(((DropIndexStatement) statement).getTableName());
        }
        boolean isDdl = statement instanceof AlterTableStatement
                || statement instanceof CreateIndexStatement
                || statement instanceof AlterIndexStatement;
        return isDdl ? Optional.of(((SingleTableStatement) statement).getTable().getName()) : Optional.empty();
    }

    <T> T run(Work<T> ddl) throws SQLException {
        return services.during(this, () -> {
            findTables(target(statement).orElseThrow());
            if (makesWhatIsThere()) {
                return ddl.run();
            }
            List<Intent> intents = new ArrayList<>();
            try {
                keys.forEach(key -> intents.add(client.intent(key)));
            } catch (EvenkeelException failure) {
                intents.forEach(Intent::close);
                throw new SQLTransientException(
                        "Nothing was changed, since the other clients could not be told: " + failure.getMessage(),
                        failure);
            }
            try {
                T result = ddl.run();
                announce(
                        intents,
                        "The change was made, but other clients may not have it yet",
                        "They will when that ends, with no need to repeat the statement");
                return result;
            } finally {
                // A statement that failed may have done a part.
                intents.forEach(Intent::close);
                services.forgetUnshared();
            }
        });
    }

    /** From here on each write has either landed, where the build will read it, or keeps the index itself. */
    void beforeBuilding() throws SQLException {
        if (isYetToBuild) {
            isYetToBuild = false;
            announce(
                    List.of(),
                    "The index is there but was not built, since a client may still write without it",
                    "End that, and then drop the index and make it again");
        }
    }

    private void findTables(TableName name) throws SQLException {
        services.forgetUnshared();
        // DROP INDEX, for one, pays no heed to the connection's schema.
        String asWritten = SchemaUtil.getTableName(name.getSchemaName(), name.getTableName());
        for (String fullName : new TreeSet<>(List.of(catalog.fullName(name), asWritten))) {
            Optional<PTable> table = catalog.onServer(fullName);
            if (table.isPresent() && table.get().getType() == PTableType.INDEX) {
                table = catalog.onServer(table.get().getParentName().getString());
            }
            table.ifPresent(tables::add);
            if (table.isPresent() || fullName.equals(catalog.fullName(name))) {
                keys.add(table.map(Keys::of).orElse(Keys.of(tenant, fullName)));
            }
        }
    }

    /** Programs run such statements each time that they start, and should not wait for other clients then. */
    private boolean makesWhatIsThere() throws SQLException {
        String name = catalog.fullName(target(statement).orElseThrow());
        for (PTable table : tables) {
            if (table.getName().getString().equals(name) && statement instanceof CreateTableStatement) {
                // To a table with an append-only schema, it adds columns.
                return ((CreateTableStatement) statement).ifNotExists() && !table.isAppendOnlySchema();
            }
            if (table.getName().getString().equals(name) && statement instanceof CreateIndexStatement) {
                CreateIndexStatement create = (CreateIndexStatement) statement;
                String index = create.getIndexTableName().getTableName();
                return create.ifNotExists()
                        && table.getIndexes().stream()
                                .anyMatch(it -> it.getTableName().getString().equals(index));
            }
        }
        return false;
    }

    private void announce(List<Intent> intents, String consequence, String remedy) throws SQLException {
        if (statement instanceof AlterIndexStatement) {
            for (PTable parent : tables) {
                // Some forms write only the index's row, and leave the catalog servers with the old parent.
                services.clearTableFromCache(
                        parent.getTenantId() == null
                                ? new byte[0]
                                : parent.getTenantId().getBytes(),
                        parent.getSchemaName().getBytes(),
                        parent.getTableName().getBytes(),
                        HConstants.LATEST_TIMESTAMP);
            }
        }
        try {
            Version version = intents.isEmpty() ? touch() : finish(intents);
            long start = System.nanoTime();
            for (String key : keys) {
                settle(version, key, start);
            }
        } catch (TimeoutException timeout) {
            throw new SQLTimeoutException(consequence + ": " + timeout.getMessage() + ". " + remedy, timeout);
        } catch (EvenkeelException failure) {
            throw new SQLException(consequence + ": " + failure.getMessage() + ". " + remedy, failure);
        }
    }

    private Version touch() {
        Commit commit = Commit.create();
        keys.forEach(commit::touch);
        return client.commit(commit);
    }

    private static Version finish(List<Intent> intents) {
        List<Version> versions = intents.stream().map(Intent::finish).collect(toList());
        return versions.get(versions.size() - 1);
    }

    private void settle(Version version, String key, long start) {
        while (true) {
            Duration left = patience.minusNanos(System.nanoTime() - start);
            boolean isLast = left.compareTo(BETWEEN_REPORTS) <= 0;
            try {
                client.settle(version, key, isLast ? (left.isNegative() ? Duration.ZERO : left) : BETWEEN_REPORTS);
                return;
            } catch (TimeoutException timeout) {
                if (isLast) {
                    throw timeout;
                }
                LOG.warn("A change to {} is waiting: {}", key, timeout.getMessage());
            }
        }
    }
}
