package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Wait;
import java.util.List;
import java.util.Map;
import java.util.Set;

final class Rest implements Face {
    static final List<String> KINDS = List.of("propertykeys", "vertexlabels", "edgelabels", "indexlabels");

    private final Api api;
    private final String graph;
    private final String schema;

    Rest(Api api, String graph) {
        this.api = api;
        this.graph = Release.GRAPHS + "/" + graph + "/";
        schema = this.graph + "schema/";
    }

    @Override
    public void makeKey(String name, String type) {
        api.send("POST", schema + "propertykeys", Map.of("name", name, "data_type", type));
    }

    long ensureKey(String name) {
        return api.send("POST", schema + "propertykeys", Map.of("name", name, "check_exist", false))
                .at("/property_key/id")
                .asLong();
    }

    @Override
    public String keyType(String name) {
        return element("propertykeys", name).get("data_type").asText();
    }

    @Override
    public void removeKey(String name) {
        api.delete(schema + "propertykeys/" + name);
    }

    @Override
    public void makeLabel(String name, String... properties) {
        api.send(
                "POST",
                schema + "vertexlabels",
                Map.of(
                        "name",
                        name,
                        "id_strategy",
                        "CUSTOMIZE_STRING",
                        "properties",
                        properties,
                        "nullable_keys",
                        properties));
    }

    @Override
    public void append(String label, String property) {
        api.send(
                "PUT",
                schema + "vertexlabels/" + label + "?action=append",
                Map.of("name", label, "properties", List.of(property), "nullable_keys", List.of(property)));
    }

    /** Appends a number to the label's user data. */
    void mark(String label, long number) {
        api.send(
                "PUT",
                schema + "vertexlabels/" + label + "?action=append",
                Map.of("name", label, "user_data", Map.of("mark", number)));
    }

    long markOf(String label) {
        return element("vertexlabels", label).at("/user_data/mark").asLong();
    }

    @Override
    public List<String> labels() {
        return names("vertexlabels");
    }

    List<String> names(String kind) {
        return list(kind).findValuesAsText("name");
    }

    JsonNode list(String kind) {
        return api.get(schema + kind).get(kind);
    }

    @Override
    public List<String> properties(String label) {
        return Api.texts(element("vertexlabels", label).get("properties"));
    }

    @Override
    public long removeLabel(String name) {
        return api.delete(schema + "vertexlabels/" + name).get("task_id").asLong();
    }

    @Override
    public long makeIndex(String name, String label, String property) {
        Map<String, Object> index = Map.of(
                "name",
                name,
                "base_type",
                "VERTEX_LABEL",
                "base_value",
                label,
                "index_type",
                "SECONDARY",
                "fields",
                List.of(property));
        return api.send("POST", schema + "indexlabels", index).get("task_id").asLong();
    }

    long rebuild(String label) {
        return api.send("PUT", graph + "jobs/rebuild/vertexlabels/" + label, Map.of())
                .get("task_id")
                .asLong();
    }

    @Override
    public String indexStatus(String name) {
        return element("indexlabels", name).get("status").asText();
    }

    @Override
    public void addVertex(String label, String id, String property, String value) {
        api.send(
                "POST",
                graph + "graph/vertices",
                Map.of("label", label, "id", id, "properties", Map.of(property, value)));
    }

    JsonNode vertex(String id) {
        return api.get(graph + "graph/vertices/%22" + id + "%22");
    }

    @Override
    public List<String> find(String label, String property, String value) {
        String query = "graph/vertices?limit=-1&label=" + label + "&properties=%7B%22" + property + "%22:%22" + value
                + "%22%7D";
        return api.get(graph + query).get("vertices").findValuesAsText("id").stream()
                .sorted()
                .collect(toList());
    }

    JsonNode task(long id) {
        return api.get(graph + "tasks/" + id);
    }

    JsonNode awaitTask(long id) {
        Wait.until("task " + id, () -> Set.of("success", "failed")
                .contains(task(id).get("task_status").asText()));
        JsonNode task = task(id);
        if (!task.get("task_status").asText().equals("success")) {
            throw new Api.Refusal("a task failed: " + task);
        }
        return task;
    }

    void deleteTask(long id) {
        api.delete(graph + "tasks/" + id);
    }

    void clear() {
        api.delete(graph + "clear?confirm_message=I%27m+sure+to+delete+all+data");
    }

    private JsonNode element(String kind, String name) {
        return api.get(schema + kind + "/" + name);
    }
}
