package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Recording changes to the user's own tables: by triggers, or by a touch in their transaction. */
final class Tables {
    /** DDL waits for the locks that others hold on the table. */
    private static final Duration TRACK_TIMEOUT = Duration.ofMinutes(2);

    private final Replica replica;
    private final Reads reads;
    private final Threads threads;

    Tables(Replica replica, Reads reads, Threads threads) {
        this.replica = replica;
        this.reads = reads;
        this.threads = threads;
    }

    List<String> track(Json what) {
        return List.copyOf(ask(new Request("POST", "/v1/tracking", TRACK_TIMEOUT).body(what))
                .list("warnings", String.class));
    }

    String read(Path file) {
        return threads.call(() -> {
            try {
                return Files.readString(file);
            } catch (IOException cause) {
                throw new InvalidException("cannot read the tracking file (" + cause + "); check its path", cause);
            }
        });
    }

    List<TrackedTable> tracked() {
        List<TrackedTable> tables = new ArrayList<>();
        ask(new Request("GET", "/v1/status", Reads.TIMEOUT))
                .list("tracked", Json.class)
                .forEach(table -> tables.add(new TrackedTable(table)));
        return List.copyOf(tables);
    }

    void touch(Connection connection, Target target) {
        Json templates = replica.view().session.touchSql;
        if (templates == null) {
            throw new InvalidException("this store has no SQL; commit a touch, or use an intent");
        }
        StringBuilder hex = new StringBuilder();
        for (byte part : target.text.getBytes(UTF_8)) {
            hex.append(Character.forDigit((part >> 4) & 0xf, 16)).append(Character.forDigit(part & 0xf, 16));
        }
        try (Statement statement = connection.createStatement()) {
            statement.execute(templates.text(target.isPrefix ? "prefix" : "key").replace("{hex}", hex));
        } catch (SQLException cause) {
            String failure = "the touch of " + Keys.quoted(target.text) + " failed (" + cause.getMessage()
                    + "); roll back, and ";
            // Class 42 is for an object that is missing or forbidden.
            throw String.valueOf(cause.getSQLState()).startsWith("42")
                    ? new IncompatibleException(
                            failure + "use a connection to the store's own database, with the right to touch", cause)
                    : new UnavailableException(failure + "try again", cause);
        }
    }

    private Json ask(Request request) {
        return reads.ask(session -> request, System.nanoTime() + Reads.WINDOW_NANOS)
                .json();
    }
}
