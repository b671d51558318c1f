package io.evenkeel.phoenix.lab;

import io.evenkeel.lab.Wait;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** Adds, changes and deletes rows without pause, singly and in transactions. */
final class Writer {
    private final Connection connection;
    private final String table;
    private final boolean isImmutable;
    private final Random random = new Random(7);
    private final AtomicLong commits = new AtomicLong();
    private final CompletableFuture<List<String>> failures;
    private volatile boolean isStopped;
    private int rows;

    Writer(Connection connection, String table, boolean isImmutable) {
        this.connection = connection;
        this.table = table;
        this.isImmutable = isImmutable;
        failures = Wait.aside(this::write);
    }

    long commits() {
        return commits.get();
    }

    /** Gives the message of each failure. */
    List<String> stop() {
        isStopped = true;
        return failures.join();
    }

    private List<String> write() {
        List<String> messages = new ArrayList<>();
        while (!isStopped) {
            try (Statement statement = connection.createStatement()) {
                connection.setAutoCommit(random.nextBoolean());
                statement.executeUpdate(upsert(rows++));
                // Phoenix leaves it to the user not to write a row of an immutable table twice.
                statement.executeUpdate(upsert(isImmutable ? rows++ : random.nextInt(rows)));
                if (random.nextInt(4) == 0) {
                    statement.executeUpdate("DELETE FROM " + table + " WHERE k = " + random.nextInt(rows));
                }
                connection.commit();
                commits.incrementAndGet();
            } catch (SQLException failure) {
                messages.add(failure.getMessage());
            }
        }
        return messages;
    }

    private String upsert(int key) {
        return "UPSERT INTO " + table + " (k, v, w) VALUES (" + key + ", " + random.nextInt(1000) + ", "
                + random.nextInt(1000) + ")";
    }
}
