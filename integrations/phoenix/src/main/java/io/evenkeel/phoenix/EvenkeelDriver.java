package io.evenkeel.phoenix;

import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.util.Properties;
import java.util.logging.Logger;
import org.jspecify.annotations.Nullable;

/**
 * Phoenix's JDBC driver, with table definitions that are cached and never stale. It takes Phoenix's URLs with
 * {@code jdbc:evenkeel:} in place of {@code jdbc:}, and registers itself.
 */
public final class EvenkeelDriver implements Driver {
    private static final String SCHEME = "jdbc:evenkeel:";

    static {
        try {
            DriverManager.registerDriver(new EvenkeelDriver());
        } catch (SQLException failure) {
            throw new ExceptionInInitializerError(failure);
        }
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.strip().startsWith(SCHEME + "phoenix");
    }

    @Override
    public @Nullable Connection connect(String url, @Nullable Properties info) throws SQLException {
        if (!acceptsURL(url)) {
            return null;
        }
        try {
            // By name, since this class is loaded by whatever looks for any driver, with Phoenix or without.
            Class.forName("org.apache.phoenix.jdbc.PhoenixDriver");
        } catch (ClassNotFoundException absent) {
            throw new SQLNonTransientConnectionException(
                    "Evenkeel wraps Phoenix's own driver; put its client jar on the class path too", "08001", absent);
        }
        return Connector.connect(
                "jdbc:" + url.strip().substring(SCHEME.length()), info == null ? new Properties() : info);
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties info) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 0;
    }

    @Override
    public int getMinorVersion() {
        return 1;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() throws SQLFeatureNotSupportedException {
        throw new SQLFeatureNotSupportedException("Evenkeel logs through SLF4J");
    }
}
