package io.evenkeel.probe;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.evenkeel.Commit;
import io.evenkeel.Dependencies;
import io.evenkeel.Entry;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.LoadingCache;
import io.evenkeel.Snapshot;
import io.evenkeel.Version;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/** Puts the client behind the routes that the lab's chaos run calls, so that its checkers can judge it. */
public final class Probe {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, Integer> STATUSES =
            Map.of("conflict", 412, "unknown_version", 409, "stale", 503, "unavailable", 503, "incompatible", 503);
    private static final Map<String, Freshness> AGES = Map.of(
            "no-cache", Freshness.latest(),
            "max-age=1", Freshness.maxAge(Duration.ofSeconds(1)),
            "max-stale", Freshness.any());

    private final Evenkeel keel;
    private final LoadingCache<String, Long> generations;

    private Probe(Evenkeel keel, Path outside) {
        this.keel = keel;
        generations = keel.cache().build((String key, Dependencies dependencies) -> {
            dependencies.key(key);
            return Long.parseLong(Files.readString(outside.resolve(key)));
        });
    }

    /** Takes a name, the lease in seconds, the directory of outside data, and one or more URLs. */
    public static void main(String[] arguments) throws IOException {
        Evenkeel keel = Evenkeel.builder(List.of(arguments).subList(3, arguments.length))
                .name(arguments[0])
                .lease(Duration.ofSeconds(Long.parseLong(arguments[1])))
                .start();
        System.setProperty("sun.net.httpserver.nodelay", "true");
        // Requests wait in the backlog while the process is frozen.
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 1024);
        server.createContext("/", new Probe(keel, Path.of(arguments[2]))::handle);
        server.setExecutor(Executors.newFixedThreadPool(64));
        server.start();
        System.out.println(
                "listening on http://127.0.0.1:" + server.getAddress().getPort());
    }

    private void handle(HttpExchange exchange) throws IOException {
        try {
            route(exchange);
        } catch (EvenkeelException error) {
            Object problem = Map.of("kind", error.kind(), "detail", error.getMessage());
            reply(exchange, STATUSES.getOrDefault(error.kind(), 504), JSON.writeValueAsBytes(problem));
        } finally {
            exchange.close();
        }
    }

    private void route(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        if (path.startsWith("/v1/entries/")) {
            Snapshot snapshot = snapshot(exchange);
            Optional<Entry> entry = snapshot.entry(path.substring("/v1/entries/".length()));
            exchange.getResponseHeaders()
                    .add("Evenkeel-Version", snapshot.version().toString());
            entry.ifPresent(
                    it -> exchange.getResponseHeaders().add("ETag", it.version().toString()));
            reply(
                    exchange,
                    entry.isPresent() ? 200 : 404,
                    entry.map(Entry::bytes).orElse(new byte[0]));
        } else {
            reply(exchange, 200, JSON.writeValueAsBytes(answer(exchange, path)));
        }
    }

    private Object answer(HttpExchange exchange, String path) throws IOException {
        JsonNode body = JSON.readTree(exchange.getRequestBody());
        if (path.equals("/v1/commit")) {
            return Map.of("version", keel.commit(commit(body)).toString());
        }
        if (path.equals("/v1/settle")) {
            Version version = body.hasNonNull("version")
                    ? Version.parse(body.path("version").asText())
                    : null;
            Version settled = keel.settle(version, body.path("prefix").asText(), Duration.ofSeconds(8));
            return Map.of("version", settled.toString());
        }
        if (path.startsWith("/cached/")) {
            String held = keel.read(Freshness.any()).version().toString();
            Long generation = generations.get(path.substring("/cached/".length()));
            return Map.of("held", held, "generation", Objects.requireNonNull(generation));
        }
        Snapshot snapshot = snapshot(exchange);
        String prefix =
                Objects.toString(exchange.getRequestURI().getQuery(), "").replace("prefix=", "");
        List<Object> entries = snapshot.list(prefix).stream()
                .map(it -> Map.of(
                        "key",
                        it.key(),
                        "value",
                        it.string(),
                        "version",
                        it.version().toString()))
                .collect(Collectors.toList());
        return Map.of("version", snapshot.version().toString(), "entries", entries);
    }

    private Snapshot snapshot(HttpExchange exchange) {
        String version = exchange.getRequestHeaders().getFirst("Evenkeel-Min-Version");
        if (version != null) {
            return keel.read(Freshness.atLeast(Version.parse(version)));
        }
        String age = exchange.getRequestHeaders().getFirst("Cache-Control");
        return age == null ? keel.snapshot() : keel.read(Objects.requireNonNull(AGES.get(age), age));
    }

    private static Commit commit(JsonNode body) {
        Commit commit = Commit.create();
        for (JsonNode condition : body.path("if")) {
            String key = condition.path("key").asText();
            if (condition.has("prefix")) {
                Version since = Version.parse(condition.path("unchanged_since").asText());
                commit = commit.ifUnchanged(condition.path("prefix").asText(), since);
            } else {
                commit = condition.path("exists").asBoolean() ? commit.ifPresent(key) : commit.ifAbsent(key);
            }
        }
        for (JsonNode operation : body.path("ops")) {
            commit = add(commit, operation);
        }
        return commit;
    }

    private static Commit add(Commit commit, JsonNode operation) {
        String key = operation.path("key").asText();
        switch (operation.path("op").asText()) {
            case "put":
                return commit.put(key, operation.path("value").asText());
            case "delete":
                return commit.delete(key);
            case "delete_prefix":
                return commit.deletePrefix(key);
            default:
                return commit.touch(key);
        }
    }

    private static void reply(HttpExchange exchange, int status, byte[] body) throws IOException {
        exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
        exchange.getResponseBody().write(body);
    }
}
