package io.evenkeel.hugegraph;

import java.util.Map;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.implementation.bytecode.assign.Assigner;
import org.apache.hugegraph.HugeGraph;
import org.apache.hugegraph.HugeGraphParams;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.backend.tx.GraphTransaction;
import org.apache.hugegraph.backend.tx.ISchemaTransaction;
import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.core.GraphManager;
import org.apache.hugegraph.event.EventHub;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.structure.HugeEdge;
import org.apache.hugegraph.structure.HugeElement;
import org.apache.hugegraph.structure.HugeVertex;
import org.jspecify.annotations.Nullable;

/** The code that {@link Weaver} copies into HugeGraph's methods. None of it is called where it stands. */
final class Advices {
    private Advices() {}

    /** The other half of each advice that begins a {@link Scope}. */
    static final class EndScope {
        @Advice.OnMethodExit(onThrowable = Throwable.class)
        static void exit(@Advice.Enter Scope scope, @Advice.Thrown Throwable failure) {
            scope.end(failure);
        }
    }

    static final class ServerConfigured {
        @Advice.OnMethodEnter
        static void enter(@Advice.Argument(0) HugeConfig server) {
            Hooks.serverConfigured(server);
        }
    }

    static final class ServerStarts {
        @Advice.OnMethodEnter
        static Scope enter(
                @Advice.This GraphManager manager,
                @Advice.FieldValue("conf") HugeConfig server,
                @Advice.FieldValue("eventHub") EventHub events) {
            return Hooks.serverStarts(manager, server, events);
        }
    }

    static final class GremlinStarted {
        @Advice.OnMethodExit
        static void exit() {
            Hooks.gremlinStarted();
        }
    }

    static final class ServerStops {
        @Advice.OnMethodEnter
        static void enter() {
            Hooks.serverStops();
        }
    }

    static final class MakesGraph {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.Argument(0) HugeConfig config) {
            return Hooks.makesGraph(config);
        }
    }

    static final class DropsGraph {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.Argument(0) HugeGraph graph) {
            return Hooks.dropsGraph(graph);
        }
    }

    static final class OpensSchema {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class)
        static @Nullable ISchemaTransaction enter(
                @Advice.This HugeGraph graph,
                @Advice.FieldValue("params") HugeGraphParams params,
                @Advice.FieldValue("closed") boolean isClosed) {
            return Hooks.opensSchema(graph, params, isClosed);
        }

        @Advice.OnMethodExit
        @SuppressWarnings("UnusedVariable")
        static void exit(
                @Advice.Enter @Nullable ISchemaTransaction guarded,
                @Advice.Return(readOnly = false) ISchemaTransaction opened) {
            if (guarded != null) {
                opened = guarded;
            }
        }
    }

    static final class GraphProxied {
        @Advice.OnMethodEnter
        static void enter(@Advice.This HugeGraph graph, @Advice.Argument(0) HugeGraph proxy) {
            Hooks.graphProxied(graph, proxy);
        }
    }

    static final class GraphClosed {
        @Advice.OnMethodExit(onThrowable = Throwable.class)
        static void exit(@Advice.This HugeGraph graph, @Advice.FieldValue("closed") boolean isClosed) {
            if (isClosed) {
                Hooks.graphClosed(graph);
            }
        }
    }

    static final class TruncatesGraph {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.This HugeGraph graph) {
            return Hooks.truncatesGraph(graph);
        }
    }

    static final class DropsBackend {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.This HugeGraph graph) {
            return Hooks.dropsBackend(graph);
        }
    }

    static final class AddsElement {
        @Advice.OnMethodEnter
        static Scope enter(
                @Advice.FieldValue("transaction") ISchemaTransaction schema, @Advice.Argument(1) String name) {
            return Hooks.addsElement(schema, name);
        }
    }

    static final class MakesSystemSchema {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.This HugeGraph graph) {
            return Hooks.makesSystemSchema(graph);
        }
    }

    static final class EditsElement {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.Origin("#t") String builder) {
            return Hooks.editsElement(builder);
        }
    }

    static final class MakesEdgeLabel {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.FieldValue("fatherLabel") @Nullable String parent) {
            return Hooks.makesEdgeLabel(parent);
        }
    }

    static final class SchedulesTask {
        @Advice.OnMethodEnter
        static void enter() {
            Hooks.schedulesTask();
        }
    }

    static final class BuildsIndexes {
        @Advice.OnMethodEnter
        static Scope enter(@Advice.Argument(0) SchemaElement of) {
            return Hooks.buildsIndexes(of);
        }
    }

    static final class BuildTouchesData {
        @Advice.OnMethodEnter
        static void enter() {
            Hooks.buildTouchesData();
        }
    }

    static final class Deletes {
        @Advice.OnMethodEnter
        static void enter(@Advice.This GraphTransaction transaction) {
            Hooks.deletes(transaction);
        }
    }

    static final class Writes {
        @Advice.OnMethodEnter
        static void enter(@Advice.This GraphTransaction transaction) {
            Hooks.writes(transaction);
        }
    }

    static final class PreparesCommit {
        @Advice.OnMethodEnter
        static Scope enter(
                @Advice.This GraphTransaction transaction,
                @Advice.FieldValue("addedVertices") Map<Id, HugeVertex> addedVertices,
                @Advice.FieldValue("updatedVertices") Map<Id, HugeVertex> updatedVertices,
                @Advice.FieldValue("addedEdges") Map<Id, HugeEdge> addedEdges,
                @Advice.FieldValue("updatedEdges") Map<Id, HugeEdge> updatedEdges) {
            return Hooks.preparesCommit(transaction, addedVertices, updatedVertices, addedEdges, updatedEdges);
        }
    }

    static final class Committed {
        @Advice.OnMethodExit(onThrowable = Throwable.class)
        static void exit(@Advice.This GraphTransaction transaction, @Advice.Thrown @Nullable Throwable failure) {
            Hooks.transactionEnded(transaction, failure == null);
        }
    }

    static final class RolledBack {
        @Advice.OnMethodExit(onThrowable = Throwable.class)
        static void exit(@Advice.This GraphTransaction transaction) {
            Hooks.transactionEnded(transaction, false);
        }
    }

    static final class UsesLabel {
        @Advice.OnMethodEnter
        @SuppressWarnings("UnusedVariable")
        static void enter(
                @Advice.This HugeElement element,
                @Advice.FieldValue(value = "label", readOnly = false, typing = Assigner.Typing.DYNAMIC)
                        SchemaLabel label) {
            label = Hooks.currentLabel(element.graph(), label);
        }
    }
}
