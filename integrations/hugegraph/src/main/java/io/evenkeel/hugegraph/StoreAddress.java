package io.evenkeel.hugegraph;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import io.evenkeel.integration.ZooKeeperUrl;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import org.apache.hugegraph.backend.store.hbase.HbaseOptions;
import org.apache.hugegraph.backend.store.mysql.MysqlOptions;
import org.apache.hugegraph.config.CoreOptions;
import org.apache.hugegraph.config.HugeConfig;
import org.jspecify.annotations.Nullable;

/** Where a graph's servers meet, and the account for it. */
final class StoreAddress {
    private static final Set<String> LOCAL_BACKENDS = Set.of("memory", "rocksdb", "rocksdbsst");

    final String url;
    final @Nullable String user;
    final @Nullable String password;
    /** The store is then made and dropped with the graph. */
    final boolean isGraphsOwnDatabase;

    StoreAddress(String url) {
        this.url = url;
        user = null;
        password = null;
        isGraphsOwnDatabase = false;
    }

    private StoreAddress(String url, String user, String password) {
        this.url = url;
        this.user = user;
        this.password = password;
        isGraphsOwnDatabase = true;
    }

    /** Whether other servers can open the same data. */
    static boolean isShared(HugeConfig graph) {
        return !LOCAL_BACKENDS.contains(backend(graph));
    }

    /** Empty for a backend that Evenkeel cannot use as a store, unless the settings name one. */
    static Optional<StoreAddress> of(HugeConfig graph, Settings settings) {
        return settings.store()
                .map(StoreAddress::new)
                .or(() -> ofCluster(graph))
                .or(() -> ofDatabase(graph));
    }

    /** The PD or the ZooKeeper that the graph names, which outlives it. */
    static Optional<StoreAddress> ofCluster(HugeConfig graph) {
        switch (backend(graph)) {
            case "hstore":
                return Optional.of(
                        new StoreAddress("pd://" + String.join(",", hosts(graph.get(CoreOptions.PD_PEERS)))));
            case "hbase":
                return Optional.of(new StoreAddress(zooKeeperUrl(graph)));
            default:
                return Optional.empty();
        }
    }

    private static String zooKeeperUrl(HugeConfig graph) {
        int port = graph.get(HbaseOptions.HBASE_PORT);
        String servers = hosts(graph.get(HbaseOptions.HBASE_HOSTS)).stream()
                .map(host -> host.matches(".*:\\d+") ? host : host + ":" + port)
                .collect(joining(","));
        return ZooKeeperUrl.besideHbase(servers, graph.get(HbaseOptions.HBASE_ZNODE_PARENT));
    }

    private static Optional<StoreAddress> ofDatabase(HugeConfig graph) {
        if (!Set.of("postgresql", "mysql").contains(backend(graph))) {
            return Optional.empty();
        }
        String database = graph.get(CoreOptions.STORE).toLowerCase(Locale.ROOT);
        String url = graph.get(MysqlOptions.JDBC_URL).trim().replaceAll("/$", "") + "/" + database;
        if (backend(graph).equals("mysql") && Boolean.parseBoolean(graph.get(MysqlOptions.JDBC_SSL_MODE))) {
            url += "?useSSL=true";
        }
        return Optional.of(
                new StoreAddress(url, graph.get(MysqlOptions.JDBC_USERNAME), graph.get(MysqlOptions.JDBC_PASSWORD)));
    }

    private static List<String> hosts(String list) {
        return Splitter.on(',').trimResults().omitEmptyStrings().splitToList(list);
    }

    private static String backend(HugeConfig graph) {
        return graph.get(CoreOptions.BACKEND).toLowerCase(Locale.ROOT);
    }
}
