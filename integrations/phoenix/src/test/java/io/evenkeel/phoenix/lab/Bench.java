package io.evenkeel.phoenix.lab;

import io.evenkeel.lab.Figures;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Point reads and DDL, on our driver and on Phoenix's, by turns. */
final class Bench {
    private static final int TURNS = 601;
    private static final int READS = 100;
    private static final List<String> DDL = List.of(
            "CREATE TABLE ? (k INTEGER PRIMARY KEY, v INTEGER, w INTEGER)",
            "ALTER TABLE ? ADD x INTEGER",
            "ALTER TABLE ? DROP COLUMN x",
            "CREATE INDEX ?_I ON ? (v)",
            "ALTER INDEX ?_I ON ? REBUILD",
            "DROP INDEX ?_I ON ?",
            "DROP TABLE ?");

    private Bench() {}

    static void run(Client a, Client b) {
        Session maker = a.ours();
        Map<String, Session> readers =
                new TreeMap<>(Map.of("NEVER_T", b.plain(), "ALWAYS_T", b.plain(), "OURS_T", b.ours()));
        Map<String, List<Double>> rates = new TreeMap<>();
        for (String table : readers.keySet()) {
            maker.run("CREATE TABLE " + table + " (k INTEGER PRIMARY KEY, v INTEGER)"
                    + (table.equals("NEVER_T") ? IndexKind.NEVER : ""));
            maker.call(
                    "prepared",
                    Map.of(
                            "sql",
                            "UPSERT INTO " + table + " VALUES (?, 1)",
                            "values",
                            IntStream.range(0, 100).toArray()));
        }
        List<String> order = new ArrayList<>(readers.keySet());
        long calls = 0;
        for (int turn = -TURNS; turn < TURNS; turn++) {
            Collections.rotate(order, 1);
            for (String table : order) {
                long before = b.callsForMetadata();
                double rate = readers.get(table)
                        .call("reads", Map.of("sql", "SELECT v FROM " + table + " WHERE k = ?", "count", READS))
                        .asDouble();
                // The first half only warms the JVMs up.
                if (turn >= 0) {
                    rates.computeIfAbsent(table, unused -> new ArrayList<>()).add(rate);
                    calls += table.equals("OURS_T") ? b.callsForMetadata() - before : 0;
                }
            }
        }
        double ofNever = Figures.medianRatio(rates.get("OURS_T"), rates.get("NEVER_T"));
        Report.say(
                "point reads a second: %.0f with the jar, %.0f with NEVER, %.0f with ALWAYS",
                Figures.median(rates.get("OURS_T")),
                Figures.median(rates.get("NEVER_T")),
                Figures.median(rates.get("ALWAYS_T")));
        Report.check(
                ofNever >= 0.95,
                "that is %.2f of NEVER, and %.2f of ALWAYS",
                ofNever,
                Figures.medianRatio(rates.get("OURS_T"), rates.get("ALWAYS_T")));
        Report.check(calls == 0, "%d reads made %d calls for metadata", TURNS * READS, calls);
        ddl(a.plain(), maker);
    }

    private static void ddl(Session plain, Session ours) {
        Map<List<?>, List<Double>> seconds = new HashMap<>();
        for (int turn = 0; turn < 10; turn++) {
            Session session = turn % 2 == 0 ? plain : ours;
            for (String statement : DDL) {
                long start = System.nanoTime();
                session.run(statement.replace("?", "T" + turn));
                seconds.computeIfAbsent(List.of(session, statement), unused -> new ArrayList<>())
                        .add(Wait.secondsSince(start));
            }
        }
        for (String statement : DDL) {
            double without = Figures.median(seconds.get(List.of(plain, statement)));
            double with = Figures.median(seconds.get(List.of(ours, statement)));
            Report.check(with - without <= 1, "%.2f s with the jar and %.2f s without: %s", with, without, statement);
        }
    }
}
