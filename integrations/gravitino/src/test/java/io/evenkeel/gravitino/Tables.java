package io.evenkeel.gravitino;

import io.evenkeel.gravitino.lab.Database;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A database with a table of each name that is tracked, which has only the key's column and a mark. */
final class Tables implements AutoCloseable {
    final Database database;
    private final List<Member> members = new ArrayList<>();

    Tables(String kind) {
        database = new Database(kind);
        Triggers.wanted()
                .keySet()
                .forEach(table -> database.run("CREATE TABLE " + table + " (" + column(table)
                        + (column(table).endsWith("_id") ? " BIGINT" : " VARCHAR(128)") + ", mark VARCHAR(20))"));
    }

    static String column(String table) {
        return Triggers.wanted().get(table).replaceAll(".*\\{|}", "");
    }

    /** @param settings each a name without its prefix, and then a value */
    Member join(String... settings) {
        Map<String, String> config = new HashMap<>(Map.of("gravitino.evenkeel.lease", "6"));
        for (int at = 0; at < settings.length; at += 2) {
            config.put("gravitino.evenkeel." + settings[at], settings[at + 1]);
        }
        Member member = new Member(new Step(database.url(), Database.USER, Database.PASSWORD, config));
        members.add(member);
        return member;
    }

    void write(String table, String key) {
        database.run("INSERT INTO " + table + " VALUES (" + key + ", 'new')");
    }

    @Override
    public void close() {
        members.forEach(member -> member.step.close());
    }
}
