package io.evenkeel.hugegraph;

import static net.bytebuddy.matcher.ElementMatchers.isBridge;
import static net.bytebuddy.matcher.ElementMatchers.isConstructor;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.not;
import static net.bytebuddy.matcher.ElementMatchers.takesArgument;
import static net.bytebuddy.matcher.ElementMatchers.takesArguments;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.asm.AsmVisitorWrapper;
import net.bytebuddy.asm.ModifierAdjustment;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.modifier.FieldManifestation;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.DynamicType;
import net.bytebuddy.dynamic.loading.ClassInjector;
import net.bytebuddy.dynamic.loading.PackageDefinitionStrategy;
import net.bytebuddy.matcher.ElementMatcher;
import net.bytebuddy.pool.TypePool;

/**
 * The list of HugeGraph's methods that call the plugin. A plugin is registered before their classes are loaded, so it
 * can define them itself, with no agent and no flag.
 */
final class Weaver {
    private static final String HUGEGRAPH = "org.apache.hugegraph.";

    private final ClassLoader loader;
    private final ClassFileLocator files;
    private final TypePool types;
    /** A class comes before its subclasses, since defining one of those would load it as it was. */
    private final Map<String, DynamicType.Builder<?>> woven = new LinkedHashMap<>();

    private Weaver(ClassLoader loader) {
        this.loader = loader;
        files = ClassFileLocator.ForClassLoader.of(loader);
        types = new TypePool.Default.WithLazyResolution(
                new TypePool.CacheProvider.Simple(), files, TypePool.Default.ReaderMode.FAST);
    }

    /** Throws unless every hook is in place. */
    static void weave(Class<?> ofHugeGraph) {
        Weaver weaver = new Weaver(ofHugeGraph.getClassLoader());
        weaver.weaveServer();
        weaver.weaveSchema();
        weaver.weaveData();
        weaver.define(ofHugeGraph);
    }

    private void weaveServer() {
        String manager = "core.GraphManager";
        add(manager, isConstructor(), Advices.ServerConfigured.class);
        around(manager, named("init"), Advices.ServerStarts.class);
        add(manager, named("close"), Advices.ServerStops.class);
        around(manager, named(Release.MAKES_GRAPH).and(first("config.HugeConfig")), Advices.MakesGraph.class);
        around(manager, named(Release.DROPS_GRAPH).and(first("HugeGraph")), Advices.DropsGraph.class);
        add("dist.HugeGremlinServer", named("start"), Advices.GremlinStarted.class);
    }

    private void weaveSchema() {
        String graph = "StandardHugeGraph";
        add(graph, named("openSchemaTransaction"), Advices.OpensSchema.class);
        add(graph, named("proxy"), Advices.GraphProxied.class);
        add(graph, named("close"), Advices.GraphClosed.class);
        around(graph, named("initSystemInfo"), Advices.MakesSystemSchema.class);
        around(graph, named("truncateBackend"), Advices.TruncatesGraph.class);
        around(graph, named("clearBackend"), Advices.DropsBackend.class);
        around("schema.builder.AbstractBuilder", named("lockCheckAndCreateSchema"), Advices.AddsElement.class);
        for (String kind : List.of("PropertyKey", "VertexLabel", "EdgeLabel", "IndexLabel")) {
            around("schema.builder." + kind + "Builder", named("append"), Advices.EditsElement.class);
            around("schema.builder." + kind + "Builder", named("eliminate"), Advices.EditsElement.class);
        }
        around("schema.builder.EdgeLabelBuilder", named("build"), Advices.MakesEdgeLabel.class);
    }

    private void weaveData() {
        String transaction = "backend.tx.GraphTransaction";
        add(transaction, named("beforeWrite"), Advices.Writes.class);
        around(transaction, named("prepareCommit"), Advices.PreparesCommit.class);
        add(transaction, named("commit"), Advices.Committed.class);
        add(transaction, named("rollback"), Advices.RolledBack.class);
        add(transaction, named("removeIndex").and(first("schema.IndexLabel")), Advices.Deletes.class);
        add(transaction, named("removeVertices"), Advices.Deletes.class);
        add(transaction, named("removeEdges"), Advices.Deletes.class);
        add(transaction, named("removeOlapPk"), Advices.Deletes.class);
        add(transaction, named("clearOlapPk"), Advices.Deletes.class);
        add("job.JobBuilder", named("schedule"), Advices.SchedulesTask.class);
        String build = "job.schema.IndexLabelRebuildJob";
        around(build, named("rebuildIndex").and(takesArguments(1)), Advices.BuildsIndexes.class);
        add(build, named("removeIndex"), Advices.BuildTouchesData.class);
        for (String element : List.of("structure.HugeVertex", "structure.HugeEdge")) {
            visit(
                    describe(element),
                    new ModifierAdjustment().withFieldModifiers(named("label"), FieldManifestation.PLAIN));
            add(element, named("schemaLabel"), Advices.UsesLabel.class);
            add(element, named("property").and(not(takesArguments(1))), Advices.UsesLabel.class);
        }
    }

    private static ElementMatcher<MethodDescription> first(String type) {
        return takesArgument(0, named(HUGEGRAPH + type));
    }

    private void add(String type, ElementMatcher.Junction<? super MethodDescription> methods, Class<?> advice) {
        advise(type, methods, Advice.to(describe(advice), files));
    }

    private void around(String type, ElementMatcher.Junction<? super MethodDescription> methods, Class<?> begin) {
        advise(type, methods, Advice.to(describe(begin), describe(Advices.EndScope.class), files));
    }

    /** From its class file, since reflection would load the classes that it names. */
    private TypeDescription describe(Class<?> advice) {
        return types.describe(advice.getName()).resolve();
    }

    private TypeDescription describe(String name) {
        return types.describe(HUGEGRAPH + name).resolve();
    }

    private void advise(String name, ElementMatcher.Junction<? super MethodDescription> methods, Advice advice) {
        TypeDescription type = describe(name);
        ElementMatcher<MethodDescription> written = not(isBridge()).and(methods);
        if (type.getDeclaredMethods().filter(written).isEmpty()) {
            throw new IllegalStateException(name + " has no method that is " + methods);
        }
        visit(type, advice.on(written));
    }

    private void visit(TypeDescription type, AsmVisitorWrapper change) {
        woven.compute(type.getName(), (unused, soFar) -> (soFar != null ? soFar : new ByteBuddy().decorate(type, files))
                .visit(change));
    }

    /** All are made before any is defined. One that is already loaded is an error. */
    private void define(Class<?> ofHugeGraph) {
        Map<String, byte[]> classes = new LinkedHashMap<>();
        woven.forEach((name, builder) -> classes.put(name, builder.make(types).getBytes()));
        new ClassInjector.UsingReflection(
                        loader, ofHugeGraph.getProtectionDomain(), PackageDefinitionStrategy.Trivial.INSTANCE, true)
                .injectRaw(classes);
    }
}
