package io.evenkeel.hugegraph.lab;

/** How the release of HugeGraph under test names things. */
final class Release {
    static final String FOLDER = System.getProperty("lab.hugegraph");
    static final boolean HAS_SPACES = !FOLDER.endsWith("1.5.0");
    static final String SPACE = HAS_SPACES ? "DEFAULT" : "";
    static final String GRAPHS = HAS_SPACES ? "graphspaces/DEFAULT/graphs" : "graphs";

    private Release() {}

    static String fullName(String graph) {
        return HAS_SPACES ? SPACE + "-" + graph : graph;
    }

    static String schemaInPd(String graph) {
        return "HUGEGRAPH/hg/GRAPHSPACE/" + SPACE + "/" + graph + "/SCHEMA/";
    }
}
