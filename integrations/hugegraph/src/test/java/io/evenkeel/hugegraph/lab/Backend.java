package io.evenkeel.hugegraph.lab;

import static java.util.Objects.requireNonNull;

import io.evenkeel.lab.Hbase;
import java.util.List;

/** What a cluster's servers share. */
abstract class Backend {
    static Backend start(String kind) {
        switch (kind) {
            case "hstore":
                return new Hstore(1, true);
            case "hbase":
                return new OnHbase();
            case "postgresql":
                return new Postgres();
            default:
                throw new IllegalArgumentException(
                        "there is no backend called " + kind + "; use hstore, hbase or postgresql");
        }
    }

    abstract List<String> options();

    /** The URL by which an operator would reach Evenkeel's store. */
    abstract String store(String graph);

    List<String> serverOptions() {
        return List.of();
    }

    boolean needsInitStore() {
        return true;
    }

    boolean canDropGraphs() {
        return true;
    }

    String config(String graph, boolean isGuarded) {
        String factory = isGuarded ? "auth.HugeFactoryAuthProxy" : "HugeFactory";
        return "gremlin.graph=org.apache.hugegraph." + factory + "\nstore=" + graph + "\nvertex.cache_type=l1\n"
                + "edge.cache_type=l1\nvertex.cache_capacity=10000\nedge.cache_capacity=10000\ntask.wait_timeout=60\n"
                + String.join("\n", options());
    }

    static final class OnHbase extends Backend {
        OnHbase() {
            // HugeGraph asks for a coprocessor that only counts rows, and is not in these jars.
            Hbase.start("hbase", List.of(), "hbase.coprocessor.user.enabled=false", "hbase.table.sanity.checks=false");
        }

        @Override
        List<String> options() {
            return List.of(
                    "backend=hbase", "serializer=hbase", "hbase.hosts=localhost", "hbase.enable_partition=false");
        }

        @Override
        String store(String graph) {
            return "zookeeper://localhost";
        }
    }

    /** The server is {@code evenkeel-lab}'s, which is started around this program. */
    static final class Postgres extends Backend {
        private static final String PASSWORD = "lab-secret-4c1d";

        private final String address =
                requireNonNull(System.getenv("EVENKEEL_TEST_POSTGRES"), "run this through the script");

        @Override
        List<String> options() {
            return List.of(
                    "backend=postgresql",
                    "serializer=postgresql",
                    "jdbc.driver=org.postgresql.Driver",
                    "jdbc.url=jdbc:postgresql://" + address + "/",
                    "jdbc.username=lab_admin",
                    "jdbc.password=" + PASSWORD);
        }

        /** HugeGraph sends DROP DATABASE together with other statements, which today's PostgreSQL refuses. */
        @Override
        boolean canDropGraphs() {
            return false;
        }

        /** A graph's own database goes with the graph, so the list of graphs needs another. */
        @Override
        List<String> serverOptions() {
            return List.of("evenkeel.graphs_store=" + store("postgres"));
        }

        @Override
        String store(String graph) {
            return "postgres://lab_admin:" + PASSWORD + "@" + address + "/" + graph;
        }
    }
}
