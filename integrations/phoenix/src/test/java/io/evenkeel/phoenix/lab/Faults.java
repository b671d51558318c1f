package io.evenkeel.phoenix.lab;

import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.FaultTable;
import io.evenkeel.lab.Report;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The five ways in which a client with the cache on goes wrong, on Phoenix's driver and on ours. */
final class Faults {
    private static final String RIGHT = "right";
    private static final Map<String, Function<Faults, String>> ALL = new LinkedHashMap<>();

    static {
        ALL.put("A column is added", Faults::columnAdded);
        ALL.put("A column is dropped", Faults::columnDropped);
        ALL.put("A table is dropped", Faults::tableDropped);
        ALL.put("A table is made again, reordered", Faults::tableMadeAgain);
        ALL.put("An index is made, of any kind", Faults::indexMade);
    }

    private final Supplier<Session> a;
    private final Supplier<Session> b;
    private final String table;

    private Faults(Supplier<Session> a, Supplier<Session> b, String table) {
        this.a = a;
        this.b = b;
        this.table = table;
    }

    static void run(Client a, Client b) throws IOException {
        Map<String, String> before = tryAll(a::plain, b::plain, "PLAIN");
        // So that it is A who looks at the catalog for both.
        a.ours();
        Map<String, String> after = tryAll(a::ours, b::ours, "OURS");
        FaultTable table = new FaultTable("Phoenix");
        ALL.keySet().forEach(fault -> table.add(fault, before.get(fault), after.get(fault)));
        System.out.print(table);
        Report.check(
                !before.containsValue(RIGHT) && after.values().stream().allMatch(RIGHT::equals),
                "each is seen without the jar and is gone with it");
        table.checkReadme();
    }

    private static Map<String, String> tryAll(Supplier<Session> a, Supplier<Session> b, String prefix) {
        Map<String, String> outcomes = new ConcurrentHashMap<>();
        List<Runnable> trials = new ArrayList<>();
        ALL.forEach((name, fault) -> {
            Faults trial = new Faults(a, b, prefix + trials.size());
            trials.add(() -> outcomes.put(name, fault.apply(trial)));
        });
        Lab.together(trials);
        return outcomes;
    }

    /** Gives B a table with one row, and has it cache the definition. */
    private Session knownToB(IndexKind kind, String name) {
        a.get().run(kind.makeTable(name));
        return b.get().run("UPSERT INTO " + name + " VALUES (1, 10, 100)");
    }

    private String columnAdded() {
        Session other = knownToB(IndexKind.COVERED, table);
        a.get().run("ALTER TABLE " + table + " ADD x INTEGER", "UPSERT INTO " + table + " (k, x) VALUES (1, 7)");
        return judge(
                other.rows("SELECT * FROM " + table), "1 10 100 7", "1 10 100", "the other leaves it out of SELECT *");
    }

    private String columnDropped() {
        Session other = knownToB(IndexKind.COVERED, table);
        a.get().run("ALTER TABLE " + table + " DROP COLUMN w");
        return other.refusal("UPSERT INTO " + table + " (k, w) VALUES (2, 5)")
                .map(refusal -> refusal.contains("Undefined column") ? RIGHT : refusal)
                .orElse("the other's writes to it are lost");
    }

    private String tableDropped() {
        Session other = knownToB(IndexKind.COVERED, table);
        a.get().run("DROP TABLE " + table);
        String refusal = other.refusal("SELECT * FROM " + table).orElse("the other still reads it");
        return refusal.contains("Table undefined")
                ? RIGHT
                : refusal.contains("PhoenixIOException") ? "the other gets an I/O error" : refusal;
    }

    private String tableMadeAgain() {
        Session other = knownToB(IndexKind.COVERED, table);
        Session maker = a.get()
                .run(
                        "DROP TABLE " + table,
                        "CREATE TABLE " + table + " (k INTEGER PRIMARY KEY, w INTEGER, v INTEGER)" + IndexKind.NEVER);
        other.run("UPSERT INTO " + table + " (k, v, w) VALUES (2, 20, 200)");
        return judge(maker.rows("SELECT v, w FROM " + table), "20 200", "200 20", "the other swaps values in silence");
    }

    private String indexMade() {
        Map<IndexKind, Long> differences = new ConcurrentHashMap<>();
        Lab.together(Stream.of(IndexKind.values())
                .<Runnable>map(kind -> () -> {
                    String name = table + kind;
                    Session other = knownToB(kind, name);
                    Session maker = a.get().run(kind.makeIndex(name));
                    other.run("UPSERT INTO " + name + " VALUES (2, 20, 200)", "DELETE FROM " + name + " WHERE k = 1");
                    differences.put(kind, IndexKind.differences(maker, name));
                })
                .collect(toList()));
        return !differences.containsValue(0L)
                ? "the other's rows are missing from it"
                : Set.copyOf(differences.values()).size() == 1 ? RIGHT : "rows differ: " + differences;
    }

    private static String judge(List<String> rows, String right, String wrong, String fault) {
        return rows.equals(List.of(right)) ? RIGHT : rows.equals(List.of(wrong)) ? fault : rows.toString();
    }
}
