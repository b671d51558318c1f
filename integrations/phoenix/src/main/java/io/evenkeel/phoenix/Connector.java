package io.evenkeel.phoenix;

import io.evenkeel.EvenkeelException;
import io.evenkeel.InvalidException;
import io.evenkeel.integration.Options;
import io.evenkeel.integration.ZooKeeperUrl;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLTransientConnectionException;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.hadoop.hbase.HConstants;
import org.apache.phoenix.jdbc.ConnectionInfo;
import org.apache.phoenix.jdbc.PhoenixConnection;
import org.apache.phoenix.jdbc.PhoenixDriver;
import org.apache.phoenix.jdbc.ZKConnectionInfo;
import org.apache.phoenix.util.ReadOnlyProps;

/** Turns one of Phoenix's URLs into a connection, and finds the store that goes with it. */
final class Connector {
    private static final Set<String> RELEASES = Set.of("5.2", "5.3");

    private Connector() {}

    static Connection connect(String url, Properties info) throws SQLException {
        PhoenixDriver driver = PhoenixDriver.INSTANCE;
        String release = driver.getMajorVersion() + "." + driver.getMinorVersion();
        if (!RELEASES.contains(release)) {
            throw refusal("Evenkeel knows Phoenix 5.2 and 5.3, and this is " + release + "; use Phoenix's own driver");
        }
        if (url.contains("|") || !driver.acceptsURL(url)) {
            throw refusal("Evenkeel wraps connections straight to one cluster, not thin ones or a pair of clusters;"
                    + " give a URL such as jdbc:evenkeel:phoenix+zk:HOST:2181");
        }
        // Our settings may hold secrets, and Phoenix repeats its URL and its properties in errors and logs.
        String plainUrl = url.replaceAll("(?i);\\s*evenkeel\\.[^;]*", "");
        Properties plainInfo = new Properties();
        info.stringPropertyNames().forEach(name -> plainInfo.put(name, info.getProperty(name)));
        plainInfo.putAll(info);
        plainInfo.keySet().removeIf(name -> name.toString().matches("(?i)evenkeel\\..*"));
        try {
            Options options = new Options("evenkeel.", settings(url, info), "look_interval");
            Optional<String> store = options.text("store");
            Services services;
            Properties clientInfo;
            // Phoenix's own connection is cheap, and checks the URL, logs in and starts what all connections share. It
            // is closed before ours opens, since both count against Phoenix's limit.
            try (PhoenixConnection plain = (PhoenixConnection) driver.connect(plainUrl, plainInfo)) {
                Cluster cluster = Cluster.at(store.isPresent() ? store.get() : zooKeeperOf(plain), options);
                cluster.look.through(plain.getQueryServices());
                services = new Services(plain.getQueryServices(), cluster);
                clientInfo = plain.getClientInfo();
            }
            return new GuardedConnection(services, plainUrl, clientInfo);
        } catch (IllegalArgumentException | InvalidException faulty) {
            throw refusal("Evenkeel cannot start: " + faulty.getMessage());
        } catch (EvenkeelException failure) {
            throw new SQLTransientConnectionException(
                    "Evenkeel cannot start: " + failure.getMessage(), "08001", failure);
        }
    }

    /** As in Phoenix, the connection's properties outrank the URL's. */
    private static Map<String, String> settings(String url, Properties info) {
        Map<String, String> settings = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        Stream.of(url.split(";", -1))
                .skip(1)
                .map(pair -> pair.split("=", 2))
                .filter(pair -> pair.length == 2)
                .forEach(pair -> settings.put(pair[0].strip(), pair[1]));
        info.stringPropertyNames().forEach(name -> settings.put(name, info.getProperty(name)));
        info.forEach((name, value) -> settings.put(name.toString(), value.toString()));
        return settings;
    }

    private static String zooKeeperOf(PhoenixConnection plain) throws SQLException {
        ReadOnlyProps props = plain.getQueryServices().getProps();
        ConnectionInfo address = ConnectionInfo.createNoLogin(
                plain.getURL(), plain.getQueryServices().getConfiguration(), null, plain.getClientInfo());
        if (!(address instanceof ZKConnectionInfo) || address.isConnectionless()) {
            throw refusal(
                    "This URL names no ZooKeeper for Evenkeel to meet in; name one with jdbc:evenkeel:phoenix+zk:,"
                            + " or give every client the same evenkeel.store");
        }
        String parent = props.get(HConstants.ZOOKEEPER_ZNODE_PARENT, HConstants.DEFAULT_ZOOKEEPER_ZNODE_PARENT);
        return ZooKeeperUrl.besideHbase(address.getZookeeperConnectionString(), parent);
    }

    private static SQLException refusal(String message) {
        return new SQLNonTransientConnectionException(message, "08001");
    }
}
