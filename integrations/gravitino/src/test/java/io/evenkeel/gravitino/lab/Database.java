package io.evenkeel.gravitino.lab;

import static java.util.Objects.requireNonNull;

import io.evenkeel.lab.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.UUID;

/** A new database on one of {@code evenkeel-lab}'s throw-away servers. */
public final class Database {
    public static final String USER = "lab_admin";
    public static final String PASSWORD = "lab-secret-4c1d";

    public final boolean isPostgres;
    private final String address;
    private final String name = "gravitino_" + UUID.randomUUID().toString().replace("-", "");

    /** The kind is {@code postgres} or {@code mysql}. */
    public Database(String kind) {
        isPostgres = kind.equals("postgres");
        address = requireNonNull(
                System.getenv("EVENKEEL_TEST_" + kind.toUpperCase(Locale.ROOT)),
                "this needs a database server; run it through scripts/test gravitino, which starts one");
        run(url(isPostgres ? "postgres" : ""), "CREATE DATABASE " + name);
    }

    public String url() {
        return url(name);
    }

    /** For the command line. */
    public String storeUrl() {
        return (isPostgres ? "postgres" : "mysql") + "://" + USER + ":" + PASSWORD + "@" + address + "/" + name;
    }

    /** The first column of each row, if there are any. */
    public List<String> run(String sql) {
        return run(url(), sql);
    }

    /** Runs a statement, and leaves its transaction open. */
    public Connection begin(String sql) {
        try {
            Connection connection = DriverManager.getConnection(url(), USER, PASSWORD);
            connection.setAutoCommit(false);
            connection.createStatement().execute(sql);
            return connection;
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }

    void load(Path script) throws IOException {
        run(url() + (isPostgres ? "" : "?allowMultiQueries=true"), Files.readString(script));
    }

    /** With the database's own tools, as an operator would. */
    void dump(Path file) {
        if (isPostgres) {
            Child.output("pg_dump", "--clean", "--if-exists", "--file", file.toString(), storeUrl());
        } else {
            Child.output(mysql("mysqldump", "--single-transaction", "--result-file=" + file));
        }
    }

    void restore(Path file) {
        if (isPostgres) {
            Child.output("psql", "--set=ON_ERROR_STOP=1", "--file", file.toString(), storeUrl());
        } else {
            Child.output(mysql("mysql", "--batch", "--execute=source " + file));
        }
    }

    private String[] mysql(String program, String option, String other) {
        String[] place = address.split(":", 2);
        return new String[] {
            program, "-h" + place[0], "-P" + place[1], "-u" + USER, "-p" + PASSWORD, option, other, name
        };
    }

    private String url(String database) {
        return "jdbc:" + (isPostgres ? "postgresql" : "mysql") + "://" + address + "/" + database;
    }

    private static List<String> run(String url, String sql) {
        try (Connection connection = DriverManager.getConnection(url, USER, PASSWORD);
                Statement statement = connection.createStatement()) {
            List<String> values = new ArrayList<>();
            for (ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
                    rows != null && rows.next(); ) {
                values.add(rows.getString(1));
            }
            return values;
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
