package io.evenkeel.gravitino.lab;

import static java.util.stream.Collectors.toList;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Stream;

/** Two servers on a new database, which has Gravitino's own schema. */
final class Pair {
    final Database database = newDatabase();
    final Server a;
    final Server b;

    Pair(List<String> settings, String... more) {
        List<String> all = Stream.concat(settings.stream(), Stream.of(more)).collect(toList());
        a = new Server(database, true, all);
        b = new Server(database, true, all);
        a.ready();
        b.ready();
    }

    static Database newDatabase() {
        Database database = new Database(System.getProperty("lab.database"));
        String dialect = database.isPostgres ? "postgresql" : "mysql";
        try {
            database.load(Server.INSTALLATION.resolve("scripts/" + dialect + "/schema-1.3.0-" + dialect + ".sql"));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return database;
    }

    void kill() {
        a.child.kill();
        b.child.kill();
    }
}
