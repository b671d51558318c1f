package io.evenkeel.hugegraph;

import static java.util.stream.Collectors.toList;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Supplier;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.meta.MetaDriver;
import org.apache.hugegraph.meta.MetaManager;
import org.apache.hugegraph.pd.client.AbstractClient;
import org.apache.hugegraph.schema.EdgeLabel;
import org.apache.hugegraph.schema.IndexLabel;
import org.apache.hugegraph.schema.PropertyKey;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.VertexLabel;
import org.apache.hugegraph.testutil.Whitebox;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.util.JsonUtil;
import org.jspecify.annotations.Nullable;

/** Calls through HugeGraph's own client for PD. */
final class Pd {
    /** Scans that pick the same marker at once spoil each other, and a marker for each server would pile up. */
    private static final int MARKERS = 16;

    private static final int MOST_SCANS = 5;
    private static final Duration BETWEEN_RECONNECTS = Duration.ofSeconds(1);

    private static long lastReconnect = System.nanoTime() - BETWEEN_RECONNECTS.toNanos();

    private Pd() {}

    static <T extends @Nullable Object> T read(Supplier<T> read) {
        return Background.call(() -> {
            try {
                return attempt(read);
            } catch (HugeException failure) {
                return attempt(read);
            }
        });
    }

    /** It is never repeated, since the first try may still land. It stays on this thread, which holds HugeGraph's locks. */
    static void write(Runnable write) {
        try {
            write.run();
        } catch (NullPointerException noAnswer) {
            Background.run(Pd::reconnect);
            throw unanswered(noAnswer);
        }
    }

    /**
     * PD's reads can trail, but a scan that holds the marker which was just put holds every put before it. Of an
     * element's two keys this reads the one by name, which HugeGraph writes last and deletes first.
     */
    @SuppressWarnings("unchecked")
    static List<SchemaElement> scanFresh(String space, String graphName, HugeType type, HugeGraph graph) {
        MetaDriver pd = MetaManager.instance().metaDriver();
        String folder = String.join(
                "/",
                "HUGEGRAPH",
                MetaManager.instance().cluster(),
                "GRAPHSPACE",
                space,
                graphName,
                "SCHEMA",
                type.name(),
                "");
        for (int scans = 0; scans < MOST_SCANS; scans++) {
            // "N" covers both, while HugeGraph's own scan of "NAME" sees no marker.
            String marker = folder + "NONCE/" + ThreadLocalRandom.current().nextInt(MARKERS);
            String nonce = Long.toString(ThreadLocalRandom.current().nextLong());
            pd.put(marker, nonce);
            Map<String, String> scanned = pd.scanWithPrefix(folder + "N");
            if (nonce.equals(scanned.get(marker))) {
                return scanned.entrySet().stream()
                        .filter(pair -> pair.getKey().startsWith(folder + "NAME/"))
                        .map(pair -> parse(type, JsonUtil.fromJson(pair.getValue(), Map.class), graph))
                        .collect(toList());
            }
            Background.pause(Duration.ofMillis(20L << scans));
        }
        throw new HugeException("PD's reads trail its writes, as they do while it changes its leader. Try again");
    }

    private static SchemaElement parse(HugeType type, Map<String, Object> fields, HugeGraph graph) {
        switch (type) {
            case PROPERTY_KEY:
                return PropertyKey.fromMap(fields, graph);
            case VERTEX_LABEL:
                return VertexLabel.fromMap(fields, graph);
            case EDGE_LABEL:
                return EdgeLabel.fromMap(fields, graph);
            default:
                return IndexLabel.fromMap(fields, graph);
        }
    }

    private static <T extends @Nullable Object> T attempt(Supplier<T> call) {
        try {
            return call.get();
        } catch (NullPointerException noAnswer) {
            reconnect();
            throw unanswered(noAnswer);
        }
    }

    /** That is how the client reports any failure of its connection. */
    private static HugeException unanswered(NullPointerException noAnswer) {
        return new HugeException("PD did not answer; check it, and try again", noAnswer);
    }

    /** By itself, the client stays with the leader that it first found, dead or alive. */
    private static synchronized void reconnect() {
        if (System.nanoTime() - lastReconnect >= BETWEEN_RECONNECTS.toNanos()) {
            Object client = Whitebox.getInternalState(MetaManager.instance().metaDriver(), "client");
            Whitebox.invoke(AbstractClient.class, "resetStub", client);
            lastReconnect = System.nanoTime();
        }
    }
}
