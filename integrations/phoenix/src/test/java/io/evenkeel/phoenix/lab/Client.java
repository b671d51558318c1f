package io.evenkeel.phoenix.lab;

import static java.util.stream.Collectors.toList;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Hbase;
import io.evenkeel.lab.Wait;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** A JVM that runs {@link Program}. */
final class Client {
    static final int LEASE = 6;
    static final int LOOK_INTERVAL = 2;
    static final String PLAIN = "jdbc:phoenix+zk:localhost:2181";
    static final String OURS = "jdbc:evenkeel:phoenix+zk:localhost:2181;evenkeel.lease=" + LEASE;
    static final String WAL_CODEC =
            "hbase.regionserver.wal.codec=org.apache.hadoop.hbase.regionserver.wal.IndexedWALEditCodec";
    static final List<String> JVM_OPTIONS = Stream.concat(
                    Stream.of(
                                    "java.io",
                                    "java.nio",
                                    "sun.nio.ch",
                                    "java.lang",
                                    "java.lang.reflect",
                                    "java.util",
                                    "java.util.concurrent",
                                    "jdk.internal.ref")
                            .map(name -> "--add-opens=java.base/" + name + "=ALL-UNNAMED"),
                    Stream.of("jdk.internal.misc", "sun.net.dns", "sun.net.util")
                            .map(name -> "--add-exports=java.base/" + name + "=ALL-UNNAMED"))
            .collect(toList());

    private static final AtomicInteger PORTS = new AtomicInteger(9100);

    final Child child;
    final Api api;
    private final String name;

    Client(String name, boolean isQuick) {
        this.name = name;
        int port = PORTS.incrementAndGet();
        child = jvm(name, isQuick, Program.class.getName(), Integer.toString(port));
        api = new Api("http://127.0.0.1:" + port);
        child.await("to listen", () -> api.send("POST", "/calls", Map.of()).isNumber());
    }

    static Child jvm(String name, boolean isQuick, String... program) {
        Path folder = Child.HOME.resolve(name);
        Hbase.configure(folder, "WARN", List.of(WAL_CODEC, "hbase.client.metrics.enable=true"));
        List<String> arguments = new ArrayList<>(JVM_OPTIONS);
        arguments.addAll(List.of(
                "-Dsun.net.httpserver.nodelay=true",
                "-cp",
                String.join(":", ".", System.getProperty("java.class.path"), Child.JAR.toString())));
        arguments.addAll(List.of(program));
        return Child.java(folder, 512, isQuick, arguments);
    }

    Session plain() {
        return open(PLAIN);
    }

    Session ours() {
        return ours("");
    }

    /** @param more settings for the URL, each after a semicolon */
    Session ours(String more) {
        return open(OURS + ";evenkeel.look_interval=" + LOOK_INTERVAL + ";evenkeel.name=" + name + more);
    }

    Session open(String url) {
        return new Session(api, api.send("POST", "/open", Map.of("url", url)).asInt());
    }

    /** The calls that it has made to coprocessors, which is how Phoenix asks for a definition. */
    long callsForMetadata() {
        return api.send("POST", "/calls", Map.of()).asLong();
    }

    /** Starts {@code work}, and returns once a thread of this client stands still inside all these methods. */
    <T> CompletableFuture<T> holdInside(List<String> methods, int passes, Supplier<T> work) {
        api.send("POST", "/hold", Map.of("methods", methods, "passes", passes));
        CompletableFuture<T> result = Wait.aside(work);
        Wait.until("a thread inside " + methods, () -> api.send("POST", "/held", Map.of())
                .asBoolean());
        return result;
    }

    void letGo() {
        api.send("POST", "/go", Map.of());
    }
}
