package io.evenkeel.gravitino.lab;

import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.FaultTable;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;

/** The ways in which two servers go wrong, with the stock cache and with ours. No request brings a version. */
final class Faults {
    private static final String RIGHT = "right";

    /** Gravitino polls its own change log every 3 s. What it has not mended by then, it never does. */
    private static final Duration STOCK_POLLS = Duration.ofSeconds(10);

    private final Pair pair;
    private final Http a;
    private final Http b;

    /** For each row of the table, what it says if all goes wrong, and whether B is right in each of its trials. */
    private final Map<List<String>, Map<String, BooleanSupplier>> trials = new LinkedHashMap<>();

    private int lakes;

    private Faults(Pair pair) {
        this.pair = pair;
        a = pair.a.api;
        b = pair.b.api;
    }

    /** Leaves the servers with the jar running. */
    static Pair run() throws IOException, SQLException {
        Pair stock = new Pair(Server.STOCK);
        Map<String, String> before = new Faults(stock).tryAll(false);
        stock.kill();
        Pair ours = new Pair(Server.OURS);
        Faults faults = new Faults(ours);
        Map<String, String> after = faults.tryAll(true);
        FaultTable table = new FaultTable("Gravitino");
        before.forEach((fault, outcome) -> table.add(fault, outcome, after.get(fault)));
        System.out.print(table);
        Report.check(
                !before.containsValue(RIGHT) && after.values().stream().allMatch(RIGHT::equals),
                "each is seen without the jar and is gone with it, in %d trials",
                faults.lakes - 1);
        table.checkReadme();
        return ours;
    }

    private Map<String, String> tryAll(boolean isOurs) throws SQLException {
        Lake last = knownToB();
        if (isOurs) {
            Wait.until("B's cache to be on", () -> pair.b.caches(last.path("tag")));
        }
        altered();
        dropped();
        writesDecidedOnOldState();
        lateCommit(last, isOurs);
        if (isOurs) {
            last.mark("tag", "last");
            Wait.until(
                    "B to hear of the last change", () -> last.markOn(b, "tag").equals("last"));
        } else {
            Wait.pause(STOCK_POLLS);
        }
        Map<String, String> outcomes = new LinkedHashMap<>();
        trials.forEach((row, all) -> {
            List<String> right = all.keySet().stream()
                    .filter(trial -> all.get(trial).getAsBoolean())
                    .collect(toList());
            outcomes.put(
                    row.get(0),
                    right.isEmpty()
                            ? row.get(1)
                            : right.size() == all.size() ? RIGHT : "only these are right: " + right);
        });
        return outcomes;
    }

    private void altered() {
        Map<String, BooleanSupplier> row = row("Something is altered or renamed", "the other serves the old one");
        for (String kind : Lake.KINDS) {
            Lake lake = knownToB();
            lake.mark(kind, "new");
            row.put(kind + " altered", () -> lake.markOn(b, kind).equals("new"));
            // A schema cannot be renamed.
            if (!kind.equals("schema")) {
                Lake renamed = knownToB();
                renamed.rename(kind);
                row.put(kind + " renamed", () -> renamed.markOn(b, kind).equals("gone"));
            }
        }
        for (String kind : List.of("metalake", "catalog", "policy")) {
            Lake lake = knownToB();
            lake.disable(kind);
            row.put(kind + " disabled", () -> b.get(lake.path(kind))
                    .text(kind.equals("policy") ? "enabled" : "in-use")
                    .equals("false"));
        }
        Lake tagged = knownToB();
        a.send("POST", tagged.attached(), "{'tagsToAdd':['" + tagged.name + "']}")
                .ok();
        row.put("tag attached", () -> b.get(tagged.attached()).body.contains(tagged.name));
    }

    private void dropped() {
        Map<String, BooleanSupplier> row = row("It is dropped, or made again", "the other serves the dropped one");
        for (String kind : List.of("metalake", "catalog", "schema", "tag")) {
            Lake lake = knownToB();
            lake.drop(kind);
            row.put(kind + " dropped", () -> lake.markOn(b, kind).equals("gone"));
            Lake again = knownToB();
            again.drop(kind);
            again.make(a, kind, again.name, "new").ok();
            row.put(kind + " made again", () -> again.markOn(b, kind).equals("new"));
        }
    }

    private void writesDecidedOnOldState() {
        Lake dropped = knownToB();
        dropped.drop("schema");
        Map<String, BooleanSupplier> row = row("A schema is dropped", "the other makes models under it");
        row.put("model refused", () -> dropped.make(b, "model", "orphan", "new").status == 404);
        row.put("schema made again", () -> dropped.make(b, "schema", dropped.name, "new").status == 200);

        Lake policy = knownToB();
        policy.disable("policy");
        row("A policy is disabled", "the other's enabling does nothing").put("enabled", () -> {
            b.send("PATCH", policy.path("policy"), "{'enable':true}").ok();
            return Api.parse(a.get(policy.path("metalake") + "/policies?details=true").body)
                    .findPath("enabled")
                    .asBoolean();
        });

        Lake disabled = knownToB();
        disabled.disable("metalake");
        row("A metalake is disabled", "the other makes tags in it")
                .put("tag refused", () -> disabled.make(b, "tag", "more", "new").status == 409);
    }

    /** A cursor over a log would have passed this transaction by. */
    private void lateCommit(Lake other, boolean isOurs) throws SQLException {
        Lake lake = knownToB();
        try (Connection slow = pair.database.begin("UPDATE tag_meta SET tag_comment = 'late' WHERE tag_id = "
                + pair.database
                        .run("SELECT tag_id FROM tag_meta WHERE tag_name = '" + lake.name + "'")
                        .get(0))) {
            other.mark("tag", "between");
            if (isOurs) {
                Wait.until("B to hear of a later change", () -> other.markOn(b, "tag")
                        .equals("between"));
            }
            b.get(lake.path("tag")).ok();
            slow.commit();
        }
        row("Plain SQL commits late", "neither ever sees it")
                .put("tag", () -> b.get(lake.path("tag")).text("comment").equals("late"));
    }

    private Map<String, BooleanSupplier> row(String change, String fault) {
        return trials.computeIfAbsent(List.of(change, fault), unused -> new LinkedHashMap<>());
    }

    private Lake knownToB() {
        Lake lake = new Lake(a, "lake" + lakes++);
        // So that the touches of its making are behind B, and what it reads now stays cached.
        Http current = b.atLeast("latest");
        Lake.KINDS.forEach(kind -> current.get(lake.path(kind)).ok());
        b.get(lake.attached()).ok();
        return lake;
    }
}
