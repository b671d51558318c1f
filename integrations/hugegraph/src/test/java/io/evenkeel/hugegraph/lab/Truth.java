package io.evenkeel.hugegraph.lab;

import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toSet;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.apache.hugegraph.meta.PdMetaDriver;

/** The schema as PD has it, read with no server between. */
final class Truth {
    private static final List<String> TYPES = List.of("PROPERTY_KEY", "VERTEX_LABEL", "EDGE_LABEL", "INDEX_LABEL");

    private final PdMetaDriver pd;
    private final String graph;

    Truth(Hstore hstore, String graph) {
        pd = hstore.connect();
        this.graph = graph;
    }

    List<JsonNode> elements(String type) {
        return pd.scanWithPrefix(Release.schemaInPd(graph) + type + "/NAME/").values().stream()
                .map(Api::parse)
                .filter(element -> !element.get("name").asText().startsWith("~"))
                .collect(toList());
    }

    long markOf(String label) {
        return elements("VERTEX_LABEL").stream()
                .filter(element -> element.get("name").asText().equals(label))
                .findAny()
                .orElseThrow()
                .at("/userdata/mark")
                .asLong();
    }

    /** Compares all that the lab's changes can alter. */
    boolean isEqualTo(Server server) {
        for (int type = 0; type < TYPES.size(); type++) {
            Set<String> stored = elements(TYPES.get(type)).stream()
                    .map(element -> describe(element, "userdata", "indexLabels"))
                    .collect(toSet());
            Set<String> served = new HashSet<>();
            server.rest
                    .list(Rest.KINDS.get(type))
                    .forEach(element -> served.add(describe(element, "user_data", "index_labels")));
            if (!stored.equals(served)) {
                return false;
            }
        }
        return true;
    }

    /** Returns what puts a label's present form back, under its id alone or under its name too. */
    Runnable rememberLabel(String name, boolean isWhole) {
        String folder = Release.schemaInPd(graph) + "VERTEX_LABEL/";
        String json = pd.get(folder + "NAME/" + name);
        return () -> {
            pd.put(folder + "ID/" + Api.parse(json).get("id"), json);
            if (isWhole) {
                pd.put(folder + "NAME/" + name, json);
            }
        };
    }

    int evenkeelKeys() {
        return pd.scanWithPrefix("evenkeel/default/log/").size()
                + pd.scanWithPrefix("evenkeel/default/names/").size();
    }

    /** When each put of {@code key} was heard, as long as {@code counts} likes its value. */
    List<Long> watch(String key, Predicate<String> counts) {
        List<Long> heard = new CopyOnWriteArrayList<>();
        pd.listen(key, response -> Optional.ofNullable(pd.extractValuesFromResponse(response)).stream()
                .flatMap(List::stream)
                .filter(counts)
                .forEach(value -> heard.add(System.nanoTime())));
        return heard;
    }

    static List<Long> watchLegacyEvents(Hstore hstore) {
        return new Truth(hstore, "").watch("HUGEGRAPH/hg/EVENT/GRAPH/SCHEMA/CLEAR", value -> true);
    }

    private static String describe(JsonNode element, String userdata, String indexes) {
        return String.join(
                " ",
                element.get("id").asText(),
                element.get("name").asText(),
                element.get("status").asText().toUpperCase(Locale.ROOT),
                element.path(userdata).path("mark").asText(),
                element.path("properties").size() + "/" + element.path(indexes).size());
    }
}
