package io.evenkeel.phoenix;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.phoenix.jdbc.PhoenixConnection;
import org.apache.phoenix.parse.TableName;
import org.apache.phoenix.schema.PName;
import org.apache.phoenix.schema.PTable;
import org.apache.phoenix.schema.PTableKey;
import org.apache.phoenix.schema.TableNotFoundException;
import org.apache.phoenix.util.SchemaUtil;

/** Finds what a statement names, as its connection would. */
final class Catalog {
    private final PhoenixConnection connection;
    private final Services services;

    Catalog(PhoenixConnection connection, Services services) {
        this.connection = connection;
        this.services = services;
    }

    String fullName(TableName name) throws SQLException {
        String schema = name.getSchemaName() == null ? connection.getSchema() : name.getSchemaName();
        return SchemaUtil.getTableName(schema, name.getTableName());
    }

    /** From the cache if that can be trusted, and else from the server. */
    PTable current(String fullName) throws SQLException {
        Optional<PTable> cached = services.trusted(new PTableKey(connection.getTenantId(), fullName))
                .or(() -> services.trusted(new PTableKey(null, fullName)));
        return cached.isPresent() ? cached.get() : connection.getTableNoCache(fullName);
    }

    Optional<PTable> onServer(String fullName) throws SQLException {
        try {
            return Optional.of(connection.getTableNoCache(fullName));
        } catch (TableNotFoundException absent) {
            return Optional.empty();
        }
    }

    /** A table, and then each that it inherits from. */
    List<PTable> lineage(String fullName) throws SQLException {
        List<PTable> lineage = new ArrayList<>();
        for (Optional<String> next = Optional.of(fullName); next.isPresent(); ) {
            PTable table = current(next.get());
            lineage.add(table);
            next = parentName(table);
        }
        return lineage;
    }

    /** A view of a plain HBase table has none. */
    static Optional<String> parentName(PTable table) {
        return Optional.ofNullable(table.getParentName())
                .map(PName::getString)
                .filter(name -> !name.isEmpty() && table.getViewType() != PTable.ViewType.MAPPED);
    }

    static String quoted(PTable table) {
        String schema = table.getSchemaName().getString();
        return (schema.isEmpty() ? "" : quoted(schema) + ".")
                + quoted(table.getTableName().getString());
    }

    static String quoted(String name) {
        return '"' + name + '"';
    }
}
