package io.evenkeel.hugegraph.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.base.Throwables;
import com.google.common.hash.Hashing;
import io.evenkeel.lab.Wait;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.hugegraph.HugeFactory;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.dist.RegisterUtil;
import org.apache.hugegraph.schema.PropertyKey;
import org.apache.hugegraph.testutil.Whitebox;
import org.apache.hugegraph.type.define.SchemaStatus;
import org.apache.tinkerpop.gremlin.server.util.MetricManager;

/** A graph with no server around it, which reads its schema all the time, and does what its standard input says. */
public final class Embedded {
    private final HugeGraph graph;
    private final HugeGraphParams params;

    private Embedded(String config) {
        graph = HugeFactory.open(config);
        params = Whitebox.getInternalState(graph, "params");
    }

    /** Each line is an order's number and its words, and is answered by that number and one word. */
    public static void main(String[] arguments) throws IOException {
        RegisterUtil.registerBackends();
        RegisterUtil.registerPlugins();
        Embedded embedded = new Embedded(arguments[0]);
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            List<String> words = Splitter.on(' ').splitToList(order);
            Object answer;
            try {
                answer = embedded.obey(
                        words.get(1),
                        words.stream().skip(2).mapToLong(Long::parseLong).toArray());
            } catch (RuntimeException failure) {
                System.err.print(Throwables.getStackTraceAsString(failure));
                answer = "failed";
            }
            System.out.println("answer " + words.get(0) + " " + answer + ";");
        }
        System.exit(0);
    }

    static long checksum(String name, String status) {
        return Hashing.murmur3_128()
                .hashString(name + " " + status.toUpperCase(Locale.ROOT), UTF_8)
                .asLong();
    }

    private Object obey(String order, long[] numbers) {
        switch (order) {
            case "make":
                for (int number = 0; number < numbers[0]; number++) {
                    graph.schema().propertyKey("key" + number).create();
                }
                return numbers[0];
            case "read":
                Thread reader = new Thread(() -> read((int) numbers[0]));
                reader.setDaemon(true);
                reader.start();
                return sum();
            case "flip":
                return flip(numbers[0], numbers[1], numbers[2], Duration.ofMillis(numbers[3]));
            case "sum":
                return sum();
            default:
                return MetricManager.INSTANCE
                        .getRegistry()
                        .counter("evenkeel." + graph.name() + "." + order)
                        .getCount();
        }
    }

    private long sum() {
        return graph.schema().getPropertyKeys().stream()
                .mapToLong(key -> checksum(key.name(), key.status().name()))
                .sum();
    }

    /** 500 lookups a second, and a list of all each second. */
    private void read(int elements) {
        while (true) {
            for (int batch = 0; batch < 10; batch++) {
                ThreadLocalRandom.current().ints(50, 0, elements).forEach(number -> graph.propertyKey("key" + number));
                Wait.pause(Duration.ofMillis(100));
            }
            graph.propertyKeys();
        }
    }

    /** Returns when it made the last flip, by the wall clock. */
    private long flip(long first, long count, long start, Duration length) {
        for (long done = 0; done < count; done++) {
            Wait.pause(Duration.ofMillis(start + length.toMillis() * done / count - System.currentTimeMillis()));
            PropertyKey key = graph.propertyKey("key" + (first + done));
            params.schemaTransaction()
                    .updateSchemaStatus(
                            key, key.status() == SchemaStatus.CREATED ? SchemaStatus.REBUILDING : SchemaStatus.CREATED);
        }
        return System.currentTimeMillis();
    }
}
