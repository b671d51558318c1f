package io.evenkeel.hugegraph.lab;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Wait;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

final class Gremlin implements Face {
    private final Api api;
    private final String graph;

    Gremlin(Api api, String graph) {
        this.api = api;
        this.graph = Release.fullName(graph);
    }

    /** The script has {@code graph} and {@code g}, and its arguments in {@code x}. */
    JsonNode run(String script, String... arguments) {
        Map<String, Object> request = Map.of(
                "gremlin", script,
                "bindings", Map.of("x", arguments),
                "aliases", Map.of("graph", graph, "g", "__g_" + graph));
        return api.send("POST", "gremlin", request).at("/result/data");
    }

    /** Not by an alias, since the server answers an unknown one twice, and the second goes to the next request. */
    boolean isBound(String name) {
        return Api.refusal(() -> run("binding.getVariable(x[0]).traversal().V().limit(1)", Release.fullName(name)))
                .isEmpty();
    }

    /** Adds a vertex, and commits only once there is a property key called {@code until}. */
    CompletableFuture<JsonNode> holdTransaction(String label, String id, String until) {
        String script = "graph.addVertex(T.label, x[0], T.id, x[1], 'warm', 'x');"
                + " while (!graph.existsPropertyKey(x[2])) { Thread.sleep(50) }; graph.tx().commit(); 1";
        return Wait.aside(() -> run(script, label, id, until));
    }

    @Override
    public void makeKey(String name, String type) {
        run(
                "graph.schema().propertyKey(x[0]).dataType(org.apache.hugegraph.type.define.DataType.valueOf(x[1])).create(); 1",
                name,
                type);
    }

    @Override
    public String keyType(String name) {
        return run("graph.propertyKey(x[0]).dataType().name()", name).get(0).asText();
    }

    @Override
    public void removeKey(String name) {
        run("graph.schema().propertyKey(x[0]).remove(); 1", name);
    }

    @Override
    public void makeLabel(String name, String... properties) {
        run(
                "p = x[1].split(','); graph.schema().vertexLabel(x[0]).useCustomizeStringId().properties(p).nullableKeys(p).create(); 1",
                name,
                String.join(",", properties));
    }

    @Override
    public void append(String label, String property) {
        run("graph.schema().vertexLabel(x[0]).properties(x[1]).nullableKeys(x[1]).append(); 1", label, property);
    }

    @Override
    public List<String> labels() {
        return Api.texts(run("graph.schema().getVertexLabels()*.name()"));
    }

    @Override
    public List<String> properties(String label) {
        return Api.texts(run("graph.mapPkId2Name(graph.vertexLabel(x[0]).properties())", label));
    }

    @Override
    public long removeLabel(String name) {
        return run("graph.schema().vertexLabel(x[0]).remove().asLong()", name)
                .get(0)
                .asLong();
    }

    @Override
    public long makeIndex(String name, String label, String property) {
        return run(
                        "graph.schema().indexLabel(x[0]).onV(x[1]).by(x[2]).secondary().createWithTask().task().asLong()",
                        name,
                        label,
                        property)
                .get(0)
                .asLong();
    }

    @Override
    public String indexStatus(String name) {
        return run("graph.indexLabel(x[0]).status().name()", name).get(0).asText();
    }

    @Override
    public void addVertex(String label, String id, String property, String value) {
        run("graph.addVertex(T.label, x[0], T.id, x[1], x[2], x[3]); 1", label, id, property, value);
    }

    @Override
    public List<String> find(String label, String property, String value) {
        return Api.texts(run("g.V().hasLabel(x[0]).has(x[1], x[2]).id()", label, property, value));
    }
}
