package io.evenkeel.phoenix;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.integration.Duty;
import io.evenkeel.integration.Routine;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.filter.KeyOnlyFilter;
import org.apache.phoenix.jdbc.PhoenixDatabaseMetaData;
import org.apache.phoenix.query.ConnectionQueryServices;
import org.apache.phoenix.schema.PNameFactory;
import org.apache.phoenix.util.SchemaUtil;
import org.jspecify.annotations.Nullable;

/**
 * Finds the changes that nobody announced: those of plain clients, of the servers, and of a client that died. One client
 * looks for all. It reads the keys of the catalog's recent cells, deletes among them, so its cost follows the recent DDL
 * and not the number of tables.
 */
final class CatalogLook {
    /** A cell can appear well after its timestamp, and servers' clocks differ. */
    private static final Duration OVERLAP = Duration.ofMinutes(10);

    private static final int MOST_TOUCHES = 1000;

    private final Evenkeel client;
    private final Duty duty;
    private final Routine routine;
    private volatile @Nullable ConnectionQueryServices services;
    private @Nullable Sight last;

    CatalogLook(Evenkeel client, Duration interval) {
        this.client = client;
        duty = new Duty(client, "phoenix/look");
        routine = new Routine("look at Phoenix's catalog for plain clients' changes", interval, this::lookIfOnDuty);
    }

    /** The newest connection's services are used, since Phoenix closes those that have long been idle. */
    void through(ConnectionQueryServices newest) {
        services = newest;
        routine.start();
    }

    void stop() {
        routine.stop();
    }

    private void lookIfOnDuty() {
        if (!duty.isHeld()) {
            last = null;
            if (!duty.take()) {
                return;
            }
        }
        try {
            look(requireNonNull(services));
        } catch (SQLException | IOException | RuntimeException failure) {
            // Another client may be able to.
            duty.giveUp();
            throw new IllegalStateException(failure.getMessage(), failure);
        }
    }

    private void look(ConnectionQueryServices phoenix) throws SQLException, IOException {
        Sight before = last;
        Sight now = new Sight(serverTime(phoenix));
        scan(phoenix, (before == null ? now : before).takenAt - OVERLAP.toMillis(), now);
        List<String> changed = new ArrayList<>();
        now.stamps.forEach((key, stamps) -> {
            if (before == null || !before.stamps.getOrDefault(key, Set.of()).containsAll(stamps)) {
                changed.add(key);
            }
        });
        // There is no telling what the last client to look had seen.
        if (before == null || changed.size() > MOST_TOUCHES) {
            client.commit(Commit.create().touchPrefix(Keys.ALL));
        } else if (!changed.isEmpty()) {
            Commit commit = Commit.create();
            changed.forEach(commit::touch);
            client.commit(commit);
        }
        last = now;
    }

    private static long serverTime(ConnectionQueryServices phoenix) throws SQLException {
        return phoenix.getTable(
                        null,
                        PhoenixDatabaseMetaData.SYSTEM_CATALOG_SCHEMA_BYTES,
                        PhoenixDatabaseMetaData.SYSTEM_CATALOG_TABLE_BYTES,
                        HConstants.LATEST_TIMESTAMP,
                        HConstants.LATEST_TIMESTAMP)
                .getMutationTime();
    }

    private static void scan(ConnectionQueryServices phoenix, long since, Sight sight)
            throws SQLException, IOException {
        Scan scan = new Scan().setRaw(true).setFilter(new KeyOnlyFilter()).setTimeRange(since, Long.MAX_VALUE);
        byte[] name = SchemaUtil.getPhysicalName(PhoenixDatabaseMetaData.SYSTEM_CATALOG_NAME_BYTES, phoenix.getProps())
                .getName();
        try (Table catalog = phoenix.getTable(name);
                ResultScanner rows = catalog.getScanner(scan)) {
            for (Result row : rows) {
                Set<Long> stamps = sight.stamps.computeIfAbsent(keyOf(row.getRow()), unused -> new HashSet<>());
                for (Cell cell : row.rawCells()) {
                    stamps.add(cell.getTimestamp());
                }
            }
        }
    }

    /** A row's key begins with the tenant, the schema and the table, with zero bytes between. */
    private static String keyOf(byte[] row) {
        String[] parts = Arrays.copyOf(new String(row, UTF_8).split("\0", 4), 3);
        return Keys.of(
                PNameFactory.newName(parts[0]),
                SchemaUtil.getTableName(Objects.toString(parts[1], ""), Objects.toString(parts[2], "")));
    }

    private static final class Sight {
        final long takenAt;
        final Map<String, Set<Long>> stamps = new HashMap<>();

        Sight(long takenAt) {
            this.takenAt = takenAt;
        }
    }
}
