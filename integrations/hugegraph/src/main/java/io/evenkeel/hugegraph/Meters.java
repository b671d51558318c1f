package io.evenkeel.hugegraph;

import com.codahale.metrics.Counter;
import com.codahale.metrics.Gauge;
import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;
import org.apache.tinkerpop.gremlin.server.util.MetricManager;

/** One graph's figures, as {@code evenkeel.GRAPH.NAME} in HugeGraph's own registry. */
final class Meters {
    private final MetricRegistry registry = MetricManager.INSTANCE.getRegistry();
    private final String prefix;

    final Counter hits;
    final Counter loads;
    final Counter readsThrough;
    final Counter changesHeard;
    final Counter fullClears;
    final Counter comparisons;
    final Counter noticesMended;
    final Counter noticesLate;
    final Counter settlesLate;
    final Counter fencesLost;
    final Counter legacyEvents;
    final Timer settles;

    Meters(String graph) {
        prefix = "evenkeel." + graph + ".";
        hits = registry.counter(prefix + "hits");
        loads = registry.counter(prefix + "loads");
        readsThrough = registry.counter(prefix + "reads-through");
        changesHeard = registry.counter(prefix + "changes-heard");
        fullClears = registry.counter(prefix + "full-clears");
        comparisons = registry.counter(prefix + "comparisons");
        noticesMended = registry.counter(prefix + "notices-mended");
        noticesLate = registry.counter(prefix + "notices-late");
        settlesLate = registry.counter(prefix + "settles-late");
        fencesLost = registry.counter(prefix + "fences-lost");
        legacyEvents = registry.counter(prefix + "legacy-events");
        settles = registry.timer(prefix + "settles");
    }

    void gauge(String name, Gauge<Long> gauge) {
        registry.remove(prefix + name);
        registry.register(prefix + name, gauge);
    }

    void remove() {
        registry.removeMatching((name, meter) -> name.startsWith(prefix));
    }
}
