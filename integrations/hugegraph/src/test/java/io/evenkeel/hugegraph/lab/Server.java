package io.evenkeel.hugegraph.lab;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Wait;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** A HugeGraph server, with the security manager on, and the class path in the order of its own start script. */
final class Server {
    private static final String SERIALIZER = "org.apache.tinkerpop.gremlin.driver.ser.GraphSONMessageSerializerV1d0";

    final String id;
    final Api api;
    final Path folder;
    final Rest rest;
    final Gremlin gremlin;
    Child child;

    private final Cluster cluster;
    private final int port;
    private final String role;

    Server(Cluster cluster, String letter, int port, String role) {
        this.cluster = cluster;
        this.port = port;
        this.role = role;
        id = cluster.graph + "-" + letter;
        folder = Child.HOME.resolve(id);
        api = new Api("http://127.0.0.1:" + port + "/");
        rest = new Rest(api, cluster.graph);
        gremlin = new Gremlin(api, cluster.graph);
    }

    static String classPath(boolean hasJar) {
        Path lib = Child.SERVERS.resolve(Release.FOLDER);
        Function<String, Integer> rank =
                name -> name.startsWith("log4j-slf4j-impl") ? 0 : name.startsWith("hugegraph") ? 1 : 2;
        return Stream.of(lib.toFile().list((folder, name) -> name.endsWith(".jar")))
                        .sorted(Comparator.comparing(rank).thenComparing(Comparator.naturalOrder()))
                        .map(name -> lib.resolve(name).toString())
                        .collect(joining(":"))
                + (hasJar ? ":" + Child.JAR : "");
    }

    void configure() {
        Child.write(folder.resolve("graphs/" + cluster.graph + ".properties"), cluster.config(cluster.graph));
        List<String> options = new ArrayList<>(List.of(
                "restserver.url=http://127.0.0.1:" + port,
                "gremlinserver.url=http://127.0.0.1:" + (port + 100),
                "graphs=graphs",
                "server.id=" + id,
                "server.role=" + role,
                "restserver.max_worker_threads=16",
                "restserver.request_timeout=110",
                "gremlinserver.timeout=110",
                "restserver.min_free_memory=0",
                "memory_monitor.threshold=1"));
        options.addAll(cluster.backend.serverOptions());
        options.addAll(cluster.options);
        Child.write(folder.resolve("rest-server.properties"), options.toArray(String[]::new));
        Child.write(
                folder.resolve("gremlin-server.yaml"),
                "host: 127.0.0.1",
                "port: " + (port + 100),
                "gremlinPool: 4",
                "evaluationTimeout: 90000",
                "channelizer: org.apache.tinkerpop.gremlin.server.channel.WsAndHttpChannelizer",
                "graphs: {}",
                "scriptEngines: {gremlin-groovy: {plugins: {org.apache.hugegraph.plugin.HugeGraphGremlinPlugin: {},"
                        + " org.apache.tinkerpop.gremlin.server.jsr223.GremlinServerGremlinPlugin: {}}}}",
                "serializers: [{className: " + SERIALIZER
                        + ", config: {ioRegistries: [org.apache.hugegraph.io.HugeGraphIoRegistry]}}]",
                cluster.isGuarded
                        ? "authentication: {authenticator: org.apache.hugegraph.auth.StandardAuthenticator,"
                                + " authenticationHandler: org.apache.hugegraph.auth.WsAndHttpBasicAuthHandler,"
                                + " config: {tokens: rest-server.properties}}"
                        : "");
    }

    void initStore(boolean hasJar) {
        Child init = Child.java(
                folder,
                512,
                true,
                List.of("-cp", classPath(hasJar), "org.apache.hugegraph.cmd.InitStore", "rest-server.properties"));
        try (PrintStream input = new PrintStream(init.process.getOutputStream(), true, UTF_8)) {
            input.println(Api.PASSWORD);
        }
        Wait.until("InitStore to end", () -> !init.process.isAlive());
        if (init.process.exitValue() != 0) {
            throw new AssertionError("InitStore failed:\n" + init.log());
        }
    }

    void launch(boolean hasJar, String... flags) {
        List<String> arguments = new ArrayList<>(List.of(flags));
        arguments.addAll(List.of(
                "-Djava.security.manager=org.apache.hugegraph.security.HugeSecurityManager",
                "-cp",
                classPath(hasJar),
                "org.apache.hugegraph.dist.HugeGraphServer",
                "gremlin-server.yaml",
                "rest-server.properties"));
        child = Child.java(folder, 768, cluster.isQuick, arguments);
    }

    void awaitRest() {
        child.await("to answer", () -> api.get(Release.GRAPHS).has("graphs"));
    }

    void awaitGremlin() {
        child.await("to answer Gremlin", () -> gremlin.run("1").size() == 1);
    }

    void start(boolean hasJar) {
        launch(hasJar);
        awaitGremlin();
    }

    long meter(String name) {
        Wait.until("the meter " + name, () -> meter(cluster.graph, name).isPresent());
        return meter(cluster.graph, name).orElseThrow();
    }

    /** One of the plugin's meters, as REST gives it. */
    Optional<Long> meter(String graph, String name) {
        // By itself, HugeGraph looks for new meters once a minute, and with authentication on it cannot be hurried.
        if (!cluster.isGuarded) {
            gremlin.run("org.apache.hugegraph.metrics.ServerReporter.instance().report(); 1");
        }
        return Stream.of("counters", "timers", "gauges")
                .map(kind -> api.get("metrics/" + kind).get("evenkeel." + Release.fullName(graph) + "." + name))
                .filter(Objects::nonNull)
                .findFirst()
                .map(meter -> meter.get(meter.has("count") ? "count" : "value").asLong());
    }

    List<String> graphs() {
        return Api.texts(api.get(Release.GRAPHS).get("graphs"));
    }

    void makeGraph(String name) {
        makeGraph(name, cluster.config(name));
    }

    void makeGraph(String name, String config) {
        if (Release.HAS_SPACES) {
            api.send(
                    "POST",
                    Release.GRAPHS + "/" + name,
                    Splitter.on('\n').withKeyValueSeparator('=').split(config));
        } else {
            api.send("POST", Release.GRAPHS + "/" + name, "text/plain", config);
        }
    }

    void dropGraph(String name) {
        api.delete(Release.GRAPHS + "/" + name + "?confirm_message=I%27m+sure+to+drop+the+graph");
    }
}
