package io.evenkeel.phoenix;

import io.evenkeel.Load;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.io.ImmutableBytesWritable;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.util.Pair;
import org.apache.phoenix.coprocessorclient.MetaDataProtocol.MetaDataMutationResult;
import org.apache.phoenix.coprocessorclient.MetaDataProtocol.MutationCode;
import org.apache.phoenix.index.IndexMaintainer;
import org.apache.phoenix.jdbc.PhoenixDatabaseMetaData;
import org.apache.phoenix.query.ConnectionQueryServices;
import org.apache.phoenix.query.DelegateConnectionQueryServices;
import org.apache.phoenix.schema.PIndexState;
import org.apache.phoenix.schema.PMetaData;
import org.apache.phoenix.schema.PMetaDataImpl;
import org.apache.phoenix.schema.PName;
import org.apache.phoenix.schema.PTable;
import org.apache.phoenix.schema.PTableKey;
import org.apache.phoenix.schema.PTableRef;
import org.apache.phoenix.schema.PTableType;
import org.apache.phoenix.util.SchemaUtil;
import org.jspecify.annotations.Nullable;

/** Stands between one connection and what all connections share, where it sees each definition arrive and be used. */
final class Services extends DelegateConnectionQueryServices {
    /** Phoenix asks the server unless an entry's age is below its cache frequency, which is 0 by default. */
    private static final long YOUNGER_THAN_ANY_FREQUENCY = -1;

    /** Phoenix caches a definition on the thread that fetched it, after any parents. */
    private final ThreadLocal<Map<PTableKey, Load>> loads = ThreadLocal.withInitial(HashMap::new);

    final Cluster cluster;
    private final PMetaData view;

    /** Phoenix works from its cache, so a definition that may not be shared is kept here, for this connection alone. */
    private volatile @Nullable PMetaData unshared;

    private volatile @Nullable SchemaChange change;

    Services(ConnectionQueryServices shared, Cluster cluster) {
        super(shared);
        this.cluster = cluster;
        view = (PMetaData) Proxy.newProxyInstance(
                PMetaData.class.getClassLoader(), new Class<?>[] {PMetaData.class}, this::callCache);
    }

    /** The DDL is decided on what the server says, and is told when an index is about to be built. */
    <T> T during(SchemaChange running, Work<T> work) throws SQLException {
        SchemaChange outer = change;
        change = running;
        try {
            return work.run();
        } finally {
            change = outer;
        }
    }

    Optional<PTable> trusted(PTableKey key) {
        return Definitions.entry(shared(), key)
                .filter(cluster.definitions::isTrusted)
                .map(PTableRef::getTable);
    }

    void forgetUnshared() {
        unshared = null;
    }

    /** The delegate is the tenant's already. */
    @Override
    public ConnectionQueryServices getChildQueryServices(ImmutableBytesWritable tenantId) {
        return this;
    }

    @Override
    public PMetaData getMetaDataCache() {
        return view;
    }

    @Override
    public MetaDataMutationResult getTable(@Nullable PName tenant, byte[] schema, byte[] name, long cachedAt, long asOf)
            throws SQLException {
        PTableKey key = new PTableKey(tenant, SchemaUtil.getTableName(schema, name));
        boolean isAboutPresent = asOf == HConstants.LATEST_TIMESTAMP;
        // An earlier answer's load must not vouch for this one.
        loads.get().remove(key);
        if (!isAboutPresent
                || Bytes.equals(schema, PhoenixDatabaseMetaData.SYSTEM_CATALOG_SCHEMA_BYTES)
                || (cachedAt != HConstants.LATEST_TIMESTAMP
                        && change == null
                        && trusted(key).isPresent())) {
            return super.getTable(tenant, schema, name, cachedAt, asOf);
        }
        // Given the entry's timestamp, the server would call it current after a change that touched only an index.
        Load load = cluster.client.beginLoad();
        MetaDataMutationResult result = super.getTable(tenant, schema, name, HConstants.LATEST_TIMESTAMP, asOf);
        // A transaction asks again, as of its own start.
        if (result.getTable() != null && !result.getTable().isTransactional()) {
            loads.get().put(result.getTable().getKey(), load);
        }
        return result;
    }

    @Override
    public void addTable(PTable table, long resolvedTime) throws SQLException {
        Load load = loads.get().remove(table.getKey());
        if (load == null) {
            forgetUnshared();
            super.addTable(table, resolvedTime);
        } else if (!cluster.definitions.fill(getDelegate(), table, resolvedTime, load)) {
            PMetaData own = unshared;
            own = own == null ? new PMetaDataImpl(1, 0, getProps()) : own;
            own.addTable(table, resolvedTime);
            unshared = own;
        }
    }

    @Override
    public void updateResolvedTimestamp(PTable table, long resolvedTime) throws SQLException {
        cluster.definitions.keepTrust(shared(), table, () -> {
            getDelegate().updateResolvedTimestamp(table, resolvedTime);
            return table;
        });
    }

    @Override
    public void removeTable(PName tenant, String name, String parentName, long timestamp) throws SQLException {
        forgetUnshared();
        super.removeTable(tenant, name, parentName, timestamp);
    }

    @Override
    public MetaDataMutationResult createTable(
            List<Mutation> rows,
            byte[] physicalName,
            PTableType type,
            Map<String, Object> properties,
            List<Pair<byte[], Map<String, Object>>> families,
            byte[][] splits,
            boolean isNamespaceMapped,
            boolean allocatesIndexId,
            boolean mustNotUpgrade,
            PTable parent)
            throws SQLException {
        MetaDataMutationResult result = super.createTable(
                rows,
                physicalName,
                type,
                properties,
                families,
                splits,
                isNamespaceMapped,
                allocatesIndexId,
                mustNotUpgrade,
                parent);
        // That code says that there was none, and so it has been made.
        if (type == PTableType.INDEX && result.getMutationCode() == MutationCode.TABLE_NOT_FOUND) {
            beforeBuilding();
        }
        return result;
    }

    @Override
    public MetaDataMutationResult updateIndexState(
            List<Mutation> rows, String parentName, Map<String, List<Pair<String, Object>>> properties, PTable index)
            throws SQLException {
        MetaDataMutationResult result = super.updateIndexState(rows, parentName, properties, index);
        if (result.getMutationCode() == MutationCode.TABLE_ALREADY_EXISTS) {
            beforeBuilding();
        }
        return result;
    }

    private void beforeBuilding() throws SQLException {
        SchemaChange running = change;
        if (running != null) {
            forgetUnshared();
            running.beforeBuilding();
        }
    }

    private PMetaData shared() {
        return getDelegate().getMetaDataCache();
    }

    private Object callCache(Object proxy, Method method, Object[] arguments) throws Throwable {
        if (method.getName().equals("getAge")) {
            return age((PTableRef) arguments[0]);
        }
        PMetaData own = unshared;
        if (own != null && method.getName().equals("getTableRef")) {
            PTableKey key = (PTableKey) arguments[0];
            Optional<PTableRef> entry = trusted(key).isPresent() ? Optional.empty() : Definitions.entry(own, key);
            if (entry.isPresent()) {
                return entry.get();
            }
        }
        try {
            return method.invoke(shared(), arguments);
        } catch (InvocationTargetException failure) {
            throw failure.getCause();
        }
    }

    private long age(PTableRef entry) {
        PTable table = entry.getTable();
        if (change != null || !cluster.definitions.isTrusted(entry) || hasIndexInDoubt(table)) {
            return Long.MAX_VALUE;
        }
        return table.getUpdateCacheFrequency() == 0 ? YOUNGER_THAN_ANY_FREQUENCY : shared().getAge(entry);
    }

    /** The servers move such an index from state to state, so Phoenix asks about it each time, whatever the frequency. */
    private static boolean hasIndexInDoubt(PTable table) {
        return table.getType() == PTableType.INDEX
                ? table.getIndexState() == PIndexState.PENDING_DISABLE || !IndexMaintainer.sendIndexMaintainer(table)
                : !table.getIndexes().stream().allMatch(IndexMaintainer::sendIndexMaintainer);
    }
}
