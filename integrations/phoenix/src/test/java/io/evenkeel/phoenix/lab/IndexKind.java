package io.evenkeel.phoenix.lab;

import static java.util.stream.Collectors.toList;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** Each kind of index, on the column {@code v} of a table with the columns {@code k}, {@code v} and {@code w}. */
enum IndexKind {
    COVERED("INDEX", " INCLUDE (w)"),
    UNCOVERED("UNCOVERED INDEX", ""),
    LOCAL("LOCAL INDEX", " INCLUDE (w)"),
    IMMUTABLE("INDEX", " INCLUDE (w)"),
    OF_VIEW("INDEX", " INCLUDE (w)");

    static final String NEVER = " UPDATE_CACHE_FREQUENCY=NEVER";

    private static final Pattern REMEDY = Pattern.compile("(ALTER|DROP) INDEX \"[^;,]*");

    private final String words;
    private final String include;

    IndexKind(String words, String include) {
        this.words = words;
        this.include = include;
    }

    String[] makeTable(String table) {
        String columns = " (k INTEGER PRIMARY KEY, v INTEGER, w INTEGER)" + NEVER;
        return this == OF_VIEW
                ? new String[] {
                    "CREATE TABLE " + table + "_T" + columns,
                    "CREATE VIEW " + table + " AS SELECT * FROM " + table + "_T"
                }
                : new String[] {"CREATE " + (this == IMMUTABLE ? "IMMUTABLE " : "") + "TABLE " + table + columns};
    }

    String makeIndex(String table) {
        return "CREATE " + words + " " + table + "_I ON " + table + " (v)" + include;
    }

    /** Does what a failure's message says, and gives how many things that was. */
    int mend(Session session, String table, String message) {
        List<String> statements =
                REMEDY.matcher(message).results().map(found -> found.group()).collect(toList());
        if (message.contains("its CREATE INDEX again")) {
            statements.add(makeIndex(table));
        }
        statements.forEach(session::run);
        return statements.size();
    }

    /** How many rows a query gets from only one of the table and its index. */
    static long differences(Session session, String table) {
        String query = "k, v, w FROM " + table + " WHERE v >= 0";
        String byIndex = "SELECT /*+ INDEX(" + table + " " + table + "_I) */ " + query;
        String plan = session.rows("EXPLAIN " + byIndex).toString();
        if (!plan.contains(table + "_I") && !plan.contains("_IDX_" + table)) {
            throw new AssertionError("the index of " + table + " is not used");
        }
        List<String> indexed = session.rows(byIndex);
        Set<String> stored = new HashSet<>(session.rows("SELECT /*+ NO_INDEX */ " + query));
        return indexed.stream().filter(row -> !stored.remove(row)).count() + stored.size();
    }
}
