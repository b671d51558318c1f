package io.evenkeel.hugegraph;

import java.util.Locale;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.type.HugeType;

/** One graph's keys and claims in Evenkeel's store. */
final class Keys {
    final String graph;
    /** Its notices are under this. A settle here waits for no transaction. */
    final String schema;
    /** Its transactions pin this. */
    final String data;
    /** Its status flips pin prefixes under this. */
    final String flips;
    /** A touch of this asks for a comparison. */
    final String intent;

    final String runOfAdds;

    Keys(String graph) {
        this.graph = graph;
        schema = Clients.ROOT + "schema/" + graph + "/";
        data = Clients.ROOT + "data/" + graph + "/";
        flips = Clients.ROOT + "flips/" + graph + "/";
        intent = schema + "compare";
        runOfAdds = schema + "adding";
    }

    String notices(HugeType type) {
        return schema + type.name().toLowerCase(Locale.ROOT) + "/";
    }

    String notice(SchemaElement element) {
        return notices(element.type()) + element.id().asString();
    }

    String claim(String job) {
        return graph + "/" + job;
    }
}
