package io.evenkeel.hugegraph;

import io.evenkeel.EvenkeelException;
import io.evenkeel.Pin;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.Map;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.backend.tx.GraphTransaction;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.structure.HugeElement;
import org.apache.hugegraph.type.define.SchemaStatus;

/** The pin of each transaction that writes, for which a {@link Barrier} waits. A transaction belongs to one thread. */
final class Transactions {
    private static final ThreadLocal<Map<GraphTransaction, Pinned>> PINNED =
            ThreadLocal.withInitial(() -> new IdentityHashMap<>(2));

    private Transactions() {}

    static void pin(SharedGraph graph, GraphTransaction transaction) {
        Map<GraphTransaction, Pinned> pinned = PINNED.get();
        if (pinned.containsKey(transaction) || (graph.servesStale && !graph.isInStep())) {
            return;
        }
        try {
            pinned.put(
                    transaction, new Pinned(graph, graph.requireInStep().client.pin(graph.keys.data)));
        } catch (EvenkeelException failure) {
            if (!graph.servesStale) {
                throw new HugeException("Nothing was written: %s", failure, failure.getMessage());
            }
        }
    }

    /** On one server a lock does this. */
    static void refuseRemovedLabels(Collection<? extends HugeElement> written) {
        for (HugeElement element : written) {
            SchemaLabel label = element.schemaLabel();
            if (label.undefined() || label.status() == SchemaStatus.DELETING) {
                throw new HugeException("Nothing was written, since label '%s' is being removed or has been", label);
            }
        }
    }

    static void checkBeforeWrite(GraphTransaction transaction) {
        Pinned pinned = PINNED.get().get(transaction);
        if (pinned != null) {
            pinned.check("Nothing was written, since this server lost touch with the others while the transaction was"
                    + " open, and the schema may have changed. Run the transaction again");
            pinned.isWriting = true;
        }
    }

    static void end(GraphTransaction transaction, boolean isCommitted) {
        Pinned pinned = PINNED.get().remove(transaction);
        if (pinned == null) {
            return;
        }
        try (Pin pin = pinned.pin) {
            if (isCommitted && pinned.isWriting) {
                pinned.check("The transaction was written, but this server lost touch with the others meanwhile, so an"
                        + " index built in that time may lack it, and a removal may have left it behind. Write the"
                        + " same data again, or rebuild the indexes of its labels");
            }
        }
    }

    /**
     * For a thread that is about to wait for a build, which would wait for it. Its transaction takes a new pin when it
     * commits, and only then works out its index entries.
     */
    static void unpinThread() {
        PINNED.get().values().forEach(pinned -> pinned.pin.close());
        PINNED.get().clear();
    }

    private static final class Pinned {
        final SharedGraph graph;
        final Pin pin;
        boolean isWriting;

        Pinned(SharedGraph graph, Pin pin) {
            this.graph = graph;
            this.pin = pin;
        }

        void check(String consequence) {
            if (!pin.isValid() && !graph.servesStale) {
                graph.meters.fencesLost.inc();
                throw new HugeException(consequence);
            }
        }
    }
}
