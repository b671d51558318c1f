package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Races and rarer paths, on a running cluster with the jar. */
final class Cases {
    private final Cluster cluster;
    private final Rest a;
    private final Rest b;

    Cases(Cluster cluster) {
        this.cluster = cluster;
        a = cluster.a.rest;
        b = cluster.b.rest;
    }

    void run() {
        serversAreNamed();
        runOfAddsIsOnBothAtOnce();
        appendsAtOnceAllSurvive();
        oneNameGetsOneId();
        buildWaitsForOpenTransaction();
        scriptDoesNotWaitForItself();
        cachedVertexFollowsItsLabel();
        edgesFollowToo();
        subLabelsReachTheirParent();
        rebuildRefusesNoWrite();
        refusedAppendLeavesNoTrace();
        if (cluster.isGuarded && !Release.HAS_SPACES) {
            userGoesWithItsGrants();
        }
        if (cluster.backend instanceof Hstore) {
            oldPutsDoNoLastingHarm(new Truth((Hstore) cluster.backend, cluster.graph));
        }
        if (cluster.canMakeGraphs()) {
            runOnOtherGraphs();
        }
    }

    private void runOnOtherGraphs() {
        localGraphIsLeftAlone();
        clearingDropsAll();
        if (cluster.backend.canDropGraphs()) {
            graphsChangedWhileAwayArrive();
        }
    }

    private void serversAreNamed() {
        String nodes = cluster.evenkeel("nodes");
        Report.check(
                nodes.contains(cluster.a.id) && nodes.contains(cluster.b.id), "evenkeel nodes shows each server.id");
    }

    private void runOfAddsIsOnBothAtOnce() {
        long settles = cluster.a.meter("settles");
        int adds = 60;
        int stale = 0;
        for (int number = 0; number < adds; number++) {
            a.makeKey("run" + number, "TEXT");
            stale += b.names("propertykeys").contains("run" + number) ? 0 : 1;
        }
        settles = cluster.a.meter("settles") - settles;
        Report.check(stale == 0, "a run of %d adds shares %d settles, with %d stale lists", adds, settles, stale);
    }

    private void appendsAtOnceAllSurvive() {
        List<String> keys =
                IntStream.range(0, 8).mapToObj(number -> "race" + number).collect(toList());
        keys.forEach(key -> a.makeKey(key, "TEXT"));
        a.makeLabel("raced");
        IntStream.range(0, keys.size())
                .mapToObj(number -> Wait.aside(
                        () -> Api.refusal(() -> (number % 2 == 0 ? a : b).append("raced", keys.get(number)))))
                .collect(toList())
                .forEach(CompletableFuture::join);
        Report.check(
                a.properties("raced").equals(keys) && b.properties("raced").equals(keys),
                "8 appends at once all survive");
    }

    private void oneNameGetsOneId() {
        boolean agree = true;
        for (int round = 0; round < 5; round++) {
            String name = "twice" + round;
            CompletableFuture<Long> other = Wait.aside(() -> b.ensureKey(name));
            agree &= a.ensureKey(name) == other.join();
        }
        Report.check(agree, "a name that both servers add at once gets one id");
    }

    private void buildWaitsForOpenTransaction() {
        a.makeLabel("open", "warm");
        CompletableFuture<JsonNode> script = cluster.b.gremlin.holdTransaction("open", "held", "go");
        Wait.until("the transaction's pin", () -> cluster.b.meter("pins") == 1);
        long task = a.makeIndex("open", "open", "warm");
        Wait.until(
                "the task to run",
                () -> a.task(task).get("task_status").asText().equals("running"));
        // Each of these waits for both servers, and none for the transaction.
        IntStream.range(0, 20).forEach(number -> a.mark("raced", number));
        boolean waited = a.indexStatus("open").equals("CREATING");
        a.makeKey("go", "TEXT");
        script.join();
        a.awaitTask(task);
        Report.check(
                waited && a.find("open", "warm", "x").equals(List.of("held")), "a build waits for an open transaction");
    }

    private void scriptDoesNotWaitForItself() {
        a.makeLabel("own", "warm");
        cluster.a.gremlin.run("graph.addVertex(T.label, 'own', T.id, 'own', 'warm', 'x');"
                + " graph.schema().indexLabel('own').onV('own').by('warm').secondary().create(); 1");
        Report.check(b.find("own", "warm", "x").equals(List.of("own")), "a script can write, and then make an index");
    }

    private void cachedVertexFollowsItsLabel() {
        a.makeLabel("kept", "warm");
        b.addVertex("kept", "kept", "warm", "x");
        a.vertex("kept");
        b.append("kept", "go");
        a.awaitTask(a.makeIndex("kept", "kept", "go"));
        cluster.a.gremlin.run("g.V('kept').property('go', 'x').iterate(); 1");
        Report.check(
                a.find("kept", "go", "x").equals(List.of("kept")),
                "a cached vertex gets its label's new property and index");
        a.awaitTask(a.removeLabel("kept"));
        Report.check(
                Stream.of(a, b)
                        .allMatch(face -> Api.refusal(() -> face.vertex("kept")).isPresent()),
                "a removed label's vertices leave the caches");
    }

    private void edgesFollowToo() {
        cluster.a.gremlin.run("graph.schema().edgeLabel('to').link('own', 'open').create(); 1");
        cluster.b.gremlin.run("g.V('own').addE('to').to(__.V('held')).iterate(); 1");
        cluster.a.gremlin.run("graph.schema().edgeLabel('to').properties('go').nullableKeys('go').append();"
                + " graph.schema().indexLabel('to').onE('to').by('go').secondary().create(); 1");
        cluster.b.gremlin.run("g.V('own').outE('to').property('go', 'x').iterate(); 1");
        int found = cluster.a.gremlin.run("g.E().hasLabel('to').has('go', 'x')").size();
        a.awaitTask(cluster.a
                .gremlin
                .run("graph.schema().edgeLabel('to').remove().asLong()")
                .get(0)
                .asLong());
        Report.check(
                found == 1
                        && a.names("edgelabels").isEmpty()
                        && b.names("edgelabels").isEmpty(),
                "an edge label is made, appended to, indexed and removed");
    }

    private void subLabelsReachTheirParent() {
        String links = "graph.edgeLabel(x[0]).links().size()";
        Optional<String> refusal =
                Api.refusal(() -> cluster.a.gremlin.run("graph.schema().edgeLabel('parent').asBase().create(); 1"));
        if (!(cluster.backend instanceof Hstore)) {
            Report.check(
                    refusal.orElse("").contains("Use hstore"),
                    "a parent edge label, which this backend loses, is refused");
            return;
        }
        String sub = "graph.schema().edgeLabel(x[0]).withBase('parent').link(x[0], 'raced').create(); 1";
        CompletableFuture<?> other = Wait.aside(() -> cluster.b.gremlin.run(sub, "own"));
        cluster.a.gremlin.run(sub, "open");
        other.join();
        Report.check(
                cluster.b.gremlin.run(links, "parent").get(0).asInt() == 2,
                "two sub labels at once both reach their parent");
    }

    private void rebuildRefusesNoWrite() {
        CompletableFuture<JsonNode> script = cluster.a.gremlin.holdTransaction("open", "held too", "go on");
        Wait.until("the transaction's pin", () -> cluster.a.meter("pins") == 1);
        long task = a.rebuild("own");
        Wait.until("the rebuild to begin", () -> b.indexStatus("own").equals("REBUILDING"));
        Writer writer = new Writer(cluster.b, "own", Duration.ZERO);
        writer.awaitMore(50);
        writer.stop();
        a.makeKey("go on", "TEXT");
        script.join();
        a.awaitTask(task);
        Report.check(
                writer.refusals.isEmpty() && a.find("own", "warm", "x").containsAll(writer.written),
                "a rebuild that waits refuses no write, and misses none");
    }

    private void userGoesWithItsGrants() {
        Api api = cluster.a.api;
        String auth = "graphs/" + cluster.graph + "/auth/";
        String user = api.send("POST", auth + "users", Map.of("user_name", "reader", "user_password", "reader-1"))
                .get("id")
                .asText();
        String group = api.send("POST", auth + "groups", Map.of("group_name", "readers"))
                .get("id")
                .asText();
        api.send("POST", auth + "belongs", Map.of("user", user, "group", group));
        api.delete(auth + "users/" + user);
        Report.check(api.get(auth + "belongs").get("belongs").isEmpty(), "a user is deleted with its grants");
    }

    private void refusedAppendLeavesNoTrace() {
        boolean isRefused = Api.refusal(() -> a.append("own", "undefined")).isPresent();
        b.append("own", "go");
        Report.check(
                isRefused && a.properties("own").equals(List.of("go", "warm")), "a refused append holds up no other");
    }

    private void oldPutsDoNoLastingHarm(Truth truth) {
        a.mark("own", 1);
        Runnable trailingRead = truth.rememberLabel("own", false);
        Runnable latePut = truth.rememberLabel("own", true);
        a.mark("own", 2);
        trailingRead.run();
        // A list loads by id.
        Report.check(
                b.list("vertexlabels").findParents("user_data").stream()
                        .anyMatch(label -> label.get("name").asText().equals("own")
                                && label.at("/user_data/mark").asLong() == 2),
                "a reload that gets an old form is not believed");
        latePut.run();
        double took = Wait.until("both to equal PD", () -> a.markOf("own") == 1 && b.markOf("own") == 1);
        Report.say("a put that lands late is on both servers after %.1f s", took);
    }

    private void localGraphIsLeftAlone() {
        cluster.a.makeGraph(
                "local",
                "gremlin.graph=org.apache.hugegraph.HugeFactory\nstore=local\nbackend=rocksdb\nserializer=binary\n"
                        + "rocksdb.data_path=local\nrocksdb.wal_path=local\nvertex.cache_type=l1\nedge.cache_type=l1");
        Rest local = new Rest(cluster.a.api, "local");
        local.makeKey("here", "TEXT");
        Report.check(
                local.keyType("here").equals("TEXT")
                        && !cluster.b.graphs().contains("local")
                        && cluster.a.meter("local", "hits").isEmpty(),
                "a graph on RocksDB is left alone");
    }

    private void graphsChangedWhileAwayArrive() {
        cluster.b.child.stop();
        cluster.a.dropGraph("gone");
        cluster.b.launch(true);
        cluster.a.makeGraph("late");
        cluster.b.awaitGremlin();
        Wait.until("B to open the graph", () -> cluster.b.gremlin.isBound("late"));
        Report.check(
                cluster.b
                                .graphs()
                                .equals(Stream.of(cluster.graph, "late")
                                        .sorted()
                                        .collect(toList()))
                        && !cluster.b.child.log().contains("Closed graph 'gone'"),
                "a server that starts opens a graph made meanwhile, and not one that was dropped");
    }

    private void clearingDropsAll() {
        cluster.a.makeGraph("gone");
        Rest onA = new Rest(cluster.a.api, "gone");
        Rest onB = new Rest(cluster.b.api, "gone");
        onA.makeKey("key", "TEXT");
        onA.makeLabel("label", "key");
        onA.addVertex("label", "vertex", "key", "x");
        onB.vertex("vertex");
        onA.clear();
        Report.check(
                Api.refusal(() -> onB.vertex("vertex")).isPresent()
                        && onB.labels().equals(onA.labels()),
                "clearing a graph clears it on both");
    }
}
