package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;

import com.google.common.collect.Maps;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.FaultTable;
import io.evenkeel.lab.Report;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;

/** The eight ways in which two servers go wrong, each tried without the jar and with it, over REST and over Gremlin. */
final class Faults {
    private static final String NONE = "";
    private static final String GRAPH_MADE = "A graph is made";
    private static final Map<String, Function<Faults, String>> ALL = new LinkedHashMap<>();

    static {
        ALL.put("A label is made", Faults::labelMade);
        ALL.put("A property is appended", Faults::propertyAppended);
        ALL.put("Both append a property", Faults::bothAppend);
        ALL.put("A key is made again as another type", Faults::keyMadeAgain);
        ALL.put("A label is removed", Faults::labelRemoved);
        ALL.put("An index is made", Faults::indexMade);
        ALL.put("An index is built by the other server", Faults::indexBuilt);
        ALL.put(GRAPH_MADE, Faults::graphMade);
    }

    private final Cluster cluster;
    private final Face a;
    private final Face b;
    private final String name;
    private final String first;
    private final String second;
    private final String third;

    /** Every key and label is known to both servers beforehand, since on hstore a miss by name reloads the schema. */
    private Faults(Cluster cluster, Function<Server, Face> face, String name) {
        this.cluster = cluster;
        this.name = name;
        a = face.apply(cluster.a);
        b = face.apply(cluster.b);
        first = name + "_1";
        second = name + "_2";
        third = name + "_3";
        for (String key : List.of(first, second, third)) {
            a.makeKey(key, "TEXT");
            b.keyType(key);
        }
        a.makeLabel(name, first);
        b.properties(name);
        b.labels();
    }

    /** Leaves the cluster with the jar running. */
    static Cluster run(Backend backend) throws IOException {
        Cluster without = new Cluster(backend, "plain", 0).start(false);
        Map<String, List<String>> before = tryAll(without);
        without.kill();
        Cluster with = new Cluster(backend, "plugged", 1).start(true);
        Map<String, List<String>> after = tryAll(with);

        FaultTable table = new FaultTable("HugeGraph");
        before.keySet().forEach(fault -> table.add(fault, describe(before.get(fault)), describe(after.get(fault))));
        System.out.print(table);
        Report.check(
                before.values().stream().flatMap(List::stream).noneMatch(NONE::equals)
                        && after.values().stream().flatMap(List::stream).allMatch(NONE::equals),
                "each is seen without the jar and is gone with it, over REST and Gremlin");
        if (backend instanceof Hstore && !Release.HAS_SPACES) {
            table.checkReadme();
        }
        return with;
    }

    static void runWithAuthentication(Cluster cluster) {
        if (!cluster.backend.needsInitStore()) {
            // InitStore makes the admin, but on hstore only a server makes the schema for it.
            cluster.a.configure();
            cluster.a.start(true);
            cluster.a.child.stop();
        }
        cluster.isGuarded = true;
        cluster.options.add("auth.authenticator=org.apache.hugegraph.auth.StandardAuthenticator");
        cluster.options.add("auth.graph_store=" + cluster.graph);
        tryAll(cluster.start(true))
                .forEach((fault, seen) ->
                        Report.check(seen.stream().allMatch(NONE::equals), "%s: %s", fault, describe(seen)));
    }

    private static Map<String, List<String>> tryAll(Cluster cluster) {
        Map<String, List<String>> seen = new LinkedHashMap<>();
        Maps.filterKeys(ALL, fault -> cluster.canMakeGraphs() || !GRAPH_MADE.equals(fault))
                .forEach((fault, attempt) -> seen.put(
                        fault,
                        List.of(
                                attempt.apply(new Faults(
                                        cluster, server -> server.rest, cluster.graph + "_rest" + seen.size())),
                                attempt.apply(new Faults(
                                        cluster,
                                        server -> server.gremlin,
                                        cluster.graph + "_gremlin" + seen.size())))));
        return seen;
    }

    private static String describe(List<String> seen) {
        List<String> told =
                seen.stream().map(what -> what.equals(NONE) ? "right" : what).collect(toList());
        return told.get(0).equals(told.get(1)) ? told.get(0) : "REST: " + told.get(0) + "; Gremlin: " + told.get(1);
    }

    private String labelMade() {
        a.makeLabel(second, first);
        return b.labels().contains(second) ? NONE : "the other does not list it";
    }

    private String propertyAppended() {
        a.append(name, second);
        return Api.refusal(() -> b.addVertex(name, name, second, "x"))
                .map(why -> why.contains("Invalid property") ? "the other refuses a vertex that has it" : why)
                .orElse(NONE);
    }

    private String bothAppend() {
        a.append(name, second);
        b.append(name, third);
        List<String> all = List.of(first, second, third);
        return b.properties(name).equals(all) && a.properties(name).equals(all) ? NONE : "one append is lost";
    }

    private String keyMadeAgain() {
        a.removeKey(second);
        a.makeKey(second, "INT");
        return b.keyType(second).equals("INT") ? NONE : "the other keeps the old type";
    }

    private String labelRemoved() {
        cluster.a.rest.awaitTask(a.removeLabel(name));
        boolean isRefused = Stream.of(a, b).allMatch(face -> Api.refusal(() -> face.addVertex(name, name, first, "x"))
                .filter(why -> why.contains("Undefined vertex label"))
                .isPresent());
        return isRefused ? NONE : "vertices are written under the dead label";
    }

    private String indexMade() {
        cluster.a.rest.awaitTask(a.makeIndex(name, name, first));
        b.addVertex(name, name, first, "x");
        // On hstore this has B reload its schema, which shows that the damage is in the data.
        a.makeKey(name, "TEXT");
        b.keyType(name);
        List<String> found = new ArrayList<>();
        return Api.refusal(() -> found.addAll(b.find(name, first, "x"))).isPresent()
                ? "the other cannot use the index"
                : found.equals(List.of(name)) ? NONE : "the other's vertices are missing from it";
    }

    private String indexBuilt() {
        cluster.a.rest.awaitTask(a.makeIndex(name, name, first));
        String status = a.indexStatus(name);
        return status.equals("CREATED") ? NONE : "it stays " + status + " here";
    }

    private String graphMade() {
        cluster.a.makeGraph(name);
        BooleanSupplier otherHasIt = b instanceof Rest
                ? () -> Api.refusal(new Rest(cluster.b.api, name)::labels).isEmpty()
                : () -> cluster.b.gremlin.isBound(name);
        if (!otherHasIt.getAsBoolean()) {
            return "the other does not have it";
        }
        if (!cluster.backend.canDropGraphs()) {
            return NONE;
        }
        cluster.a.dropGraph(name);
        return otherHasIt.getAsBoolean() ? "the other keeps it after it is dropped" : NONE;
    }
}
