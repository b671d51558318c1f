package io.evenkeel;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.UUID;

/** A new database on one of the throw-away servers, with a table of plans in it. */
final class Database {
    enum Kind {
        POSTGRES,
        MYSQL
    }

    static final String USER = "lab_admin";
    static final String PASSWORD = "lab-secret-4c1d";

    final String address;
    private final Kind kind;
    private final String name = "java_" + UUID.randomUUID().toString().replace("-", "");

    Database(Kind kind) throws SQLException {
        this.kind = kind;
        address = Rig.variable("EVENKEEL_TEST_" + kind);
        try (Connection admin =
                DriverManager.getConnection(url(address, kind == Kind.POSTGRES ? "postgres" : ""), USER, PASSWORD)) {
            execute(admin, "CREATE DATABASE " + name);
        }
        execute("CREATE TABLE plans (id INT PRIMARY KEY, name VARCHAR(100))");
        execute("INSERT INTO plans VALUES (1, 'old'), (2, 'old')");
    }

    EvenkeelBuilder client(Rig rig, String client) throws IOException {
        return clientVia(rig, client, address);
    }

    EvenkeelBuilder clientVia(Rig rig, String client, String via) throws IOException {
        return rig.client(client, url(via, name)).credentials(USER, PASSWORD);
    }

    String url() {
        return url(address, name);
    }

    String urlWithAccount() {
        return url() + "?user=" + USER + "&password=" + PASSWORD;
    }

    Connection connect() throws SQLException {
        return DriverManager.getConnection(url(), USER, PASSWORD);
    }

    Connection begin() throws SQLException {
        Connection connection = connect();
        connection.setAutoCommit(false);
        return connection;
    }

    void execute(String sql) throws SQLException {
        try (Connection connection = connect()) {
            execute(connection, sql);
        }
    }

    static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    LoadingCache<Integer, String> plans(Evenkeel keel) {
        return keel.cache().build((Integer id, Dependencies dependencies) -> {
            dependencies.key("plans/" + id);
            try (Connection connection = connect();
                    Statement statement = connection.createStatement();
                    ResultSet row = statement.executeQuery("SELECT name FROM plans WHERE id = " + id)) {
                return row.next() ? row.getString(1) : null;
            }
        });
    }

    private String url(String via, String database) {
        return "jdbc:" + (kind == Kind.POSTGRES ? "postgresql" : "mariadb") + "://" + via + "/" + database;
    }
}
