package io.evenkeel.hugegraph;

import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.version.CoreVersion;

/** What differs between the releases of HugeGraph that the plugin knows. It is compiled against 1.5. */
final class Release {
    static final String VERSION = CoreVersion.VERSION.get();

    private static final boolean HAS_SPACES = VERSION.startsWith("1.7.");

    static final String MAKES_GRAPH = HAS_SPACES ? "createGraphLocal" : "createGraph";
    static final String DROPS_GRAPH = HAS_SPACES ? "dropGraphLocal" : "dropGraph";

    private Release() {}

    static void requireKnown() {
        if (!VERSION.startsWith("1.5.") && !HAS_SPACES) {
            throw new IllegalStateException("it knows the insides of 1.5.x and 1.7.x only");
        }
    }

    /** As in the graph's keys in PD. */
    static String spaceOf(HugeGraphParams graph) {
        return HAS_SPACES ? graph.configuration().getString("graphspace", "DEFAULT") : "";
    }

    /** As in the names of the graph's caches. */
    static String fullNameOf(HugeGraphParams graph) {
        return HAS_SPACES ? spaceOf(graph) + "-" + graph.name() : graph.name();
    }

    /** Whether HugeGraph keeps its own list of graphs, in PD. */
    static boolean listsGraphs(HugeConfig server) {
        return HAS_SPACES && server.getBoolean("usePD", false);
    }
}
