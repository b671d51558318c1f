package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import io.evenkeel.EvenkeelException;
import io.evenkeel.TimeoutException;
import io.evenkeel.Version;
import java.time.Duration;
import java.util.Optional;
import org.apache.hugegraph.HugeException;
import org.jspecify.annotations.Nullable;

/** The wait before a task builds an index or deletes data. */
final class Barrier {
    private static final Duration BETWEEN_REPORTS = Duration.ofSeconds(30);
    private static final ThreadLocal<@Nullable SharedGraph> BUILDING = new ThreadLocal<>();

    private Barrier() {}

    /** Its last flip is waited for, so that every server can use the index once the task has succeeded. */
    static Scope beginBuild(SharedGraph graph) {
        Statement flips = Statement.begin(true);
        BUILDING.set(graph);
        return failure -> {
            BUILDING.remove();
            flips.close();
        };
    }

    static void beforeBuilding() {
        Optional.ofNullable(BUILDING.get()).ifPresent(Barrier::await);
    }

    /** A build has waited already, and deletes its old entries under a lock that refuses this server's writers. */
    static void beforeDeleting(SharedGraph graph) {
        if (BUILDING.get() == null) {
            await(graph);
        }
    }

    /** Returns once every server has the stored schema, and no transaction remains that began under an older one. */
    private static void await(SharedGraph graph) {
        Transactions.unpinThread();
        long giveUp = System.nanoTime() + graph.taskTimeout.toNanos();
        Version version = null;
        while (true) {
            try {
                Membership membership = graph.join();
                if (version == null) {
                    // The change may be another server's, whose notice is late or was never sent.
                    membership.comparison.compareAll(((GuardedSchema) graph.params.schemaTransaction()).stored());
                    version = membership.client.snapshot().version();
                }
                long nanos = Math.max(0, Math.min(giveUp - System.nanoTime(), BETWEEN_REPORTS.toNanos()));
                membership.client.settle(version, graph.keys.data, Duration.ofNanos(nanos));
                // A build would index the values that are cached here, which other servers may have changed.
                graph.dropData();
                return;
            } catch (EvenkeelException | HugeException failure) {
                if (System.nanoTime() - giveUp >= 0) {
                    throw new HugeException(
                            "The task stopped before it built or deleted anything more, since it must wait for every"
                                    + " server and open transaction: %s. End that, and run the task again",
                            failure, failure.getMessage());
                }
                LOG.warn("A task of graph '{}' is waiting: {}", graph.keys.graph, failure.getMessage());
                version = failure instanceof TimeoutException ? version : null;
                Background.pause(Duration.ofSeconds(1));
            }
        }
    }
}
