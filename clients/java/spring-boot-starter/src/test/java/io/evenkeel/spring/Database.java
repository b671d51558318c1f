package io.evenkeel.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** A new database on one of the throw-away servers, with a table of plans in it. */
final class Database {
    static final String USER = "lab_admin";
    static final String PASSWORD = "lab-secret-4c1d";

    final String address;
    final JdbcTemplate sql;
    private final String driver;
    private final String name = "spring_" + UUID.randomUUID().toString().replace("-", "");
    private final AtomicInteger ids = new AtomicInteger();

    private Database(String driver, String variable, String adminDatabase) {
        this.driver = driver;
        address = System.getenv(variable);
        assertThat(address)
                .withFailMessage("%s is not set; run the tests through scripts/test", variable)
                .isNotEmpty();
        connect("jdbc:" + driver + "://" + address + "/" + adminDatabase).execute("CREATE DATABASE " + name);
        sql = connect(url());
        sql.execute("CREATE TABLE plans (id INT PRIMARY KEY, name VARCHAR(100))");
    }

    static Database postgres() {
        return new Database("postgresql", "EVENKEEL_TEST_POSTGRES", "postgres");
    }

    static Database mariadb() {
        return new Database("mariadb", "EVENKEEL_TEST_MYSQL", "");
    }

    String url() {
        return urlVia(address);
    }

    String urlVia(String via) {
        return "jdbc:" + driver + "://" + via + "/" + name;
    }

    /** The {@code evenkeel} command, with this database as its store. */
    ProcessBuilder command(String... arguments) {
        ProcessBuilder builder = new ProcessBuilder(System.getenv("EVENKEEL_BIN"));
        builder.command().addAll(List.of(arguments));
        builder.environment().put("EVENKEEL_STORE", url() + "?user=" + USER + "&password=" + PASSWORD);
        return builder.redirectErrorStream(true);
    }

    /** Adds a plan whose name is "old". */
    int newPlan() {
        int id = ids.incrementAndGet();
        sql.update("INSERT INTO plans VALUES (?, 'old')", id);
        return id;
    }

    /** Changes a plan and tells nobody, so a read that gives this name has gone to the database. */
    void renameUnannounced(int id, String name) {
        sql.update("UPDATE plans SET name = ? WHERE id = ?", name, id);
    }

    String nameOf(int id) {
        return sql.queryForObject("SELECT name FROM plans WHERE id = ?", String.class, id);
    }

    private static JdbcTemplate connect(String url) {
        return new JdbcTemplate(new DriverManagerDataSource(url, USER, PASSWORD));
    }
}
