package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.math.BigInteger;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The verbs of clients/scenarios/README.md. */
final class ScenarioSteps {
    private final Rig rig;
    private final ScenarioCluster cluster;
    private final Map<String, String> rows = new ConcurrentHashMap<>();
    private final Map<String, Client> clients = new HashMap<>();
    private final Map<String, Object> named = new HashMap<>();

    ScenarioSteps(Rig rig, ScenarioCluster cluster) {
        this.rig = rig;
        this.cluster = cluster;
    }

    void check(JsonNode step) throws Exception {
        if (step.has("error")) {
            checkError(step, catchThrowableOfType(EvenkeelException.class, () -> perform(step)));
            return;
        }
        Object given = perform(step);
        if (step.has("as")) {
            named.putIfAbsent(text(step, "as"), given);
        }
        if (step.has("expect")) {
            checkValue(step.get("expect"), given);
        }
    }

    private void checkValue(JsonNode expected, Object given) {
        if (given instanceof Version) {
            assertThat(given).isEqualTo(named.get(expected.asText()));
        } else if (given instanceof byte[] && !expected.isNull()) {
            assertThat((byte[]) given).isEqualTo(bytes(expected));
        } else {
            assertThat(given).isEqualTo(new ObjectMapper().convertValue(expected, Object.class));
        }
    }

    private static void checkError(JsonNode step, EvenkeelException error) {
        assertThat(error).as("the error").isNotNull();
        assertThat(error.kind()).as(error.getMessage()).isEqualTo(text(step, "error"));
        if (step.has("failed")) {
            ConflictException conflict = (ConflictException) error;
            assertThat(conflict.failedCondition().orElseThrow().name())
                    .isEqualToIgnoringCase(text(step.get("failed"), "kind"));
            assertThat(conflict.key().orElse(null)).isEqualTo(text(step.get("failed"), "key"));
        }
        if (step.has("blocker")) {
            assertThat(((TimeoutException) error).blockers())
                    .extracting(Blocker::reason)
                    .contains(text(step.get("blocker"), "reason"));
            assertThat(error).hasMessageContaining("client-" + text(step.get("blocker"), "client"));
        }
    }

    private Object perform(JsonNode step) throws Exception {
        String by = step.path("by").asText("a");
        switch (text(step, "do")) {
            case "start":
                return clients.put(by, new Client(start(by, step.get("mirror"))));
            case "source":
                return rows.put(text(step, "key"), text(step, "value"));
            case "kill":
                cluster.kill(by);
                return null;
            case "freeze":
                cluster.freeze();
                return null;
            case "thaw":
                cluster.thaw();
                return null;
            case "backup":
                cluster.copy("backup to");
                return null;
            case "restore":
                cluster.copy("restore from");
                return null;
            default:
                return perform(step, clients.get(by));
        }
    }

    private Object perform(JsonNode step, Client client) throws Exception {
        Evenkeel keel = client.keel;
        String key = text(step, "key");
        String prefix = text(step, "prefix");
        switch (text(step, "do")) {
            case "close":
                keel.close();
                return null;
            case "commit":
                return keel.commit(commit(step));
            case "fill":
                return fill(keel, prefix, step.get("count").asInt());
            case "get":
                return keel.read(freshness(step)).get(key).orElse(null);
            case "list":
                return keel.snapshot().list(prefix).stream().map(Entry::key).collect(Collectors.toList());
            case "count":
                return keel.snapshot().list(prefix).size();
            case "transact":
                return transact(keel, prefix, key, clients.get(text(step, "rival")));
            case "settle":
                Duration timeout = seconds(step.path("timeout").asDouble(30));
                return keel.settle((Version) named.get(text(step, "version")), prefix == null ? "" : prefix, timeout);
            case "cached":
                return client.cache.get(key);
            case "loads":
                return client.source.loads(key);
            case "begin_load":
                client.stall = client.source.stall(rig, () -> client.cache.get(key));
                return null;
            case "end_load":
                return client.stall.end();
            case "heard":
                checkHeard(client.heard, step.get("changes"));
                return null;
            case "pin":
                return keel.pin(prefix);
            case "claim":
                Optional<Claim> claim = keel.claim(key);
                claim.ifPresent(held -> named.put(step.path("as").asText(), held));
                return claim.isPresent();
            case "intent":
                return key != null ? keel.intent(key) : keel.intentPrefix(prefix);
            case "valid":
                return ((Fence) named.get(text(step, "hold"))).isValid();
            case "release":
                return release(named.get(text(step, "hold")));
            case "reconcile":
                return keel.reconcile(prefix, client.copier);
            case "reconciled":
                return client.copier.copies.get(key);
            default:
                throw new IllegalArgumentException("no such verb");
        }
    }

    private Evenkeel start(String name, JsonNode mirror) throws IOException {
        EvenkeelBuilder builder = cluster.builder(name);
        if (mirror != null) {
            builder.noMirror();
            mirror.forEach(prefix -> builder.mirror(prefix.asText()));
        }
        return rig.own(builder.start());
    }

    private Commit commit(JsonNode step) {
        Commit commit = Commit.create();
        for (JsonNode item : step.path("if")) {
            add(commit, item);
        }
        for (JsonNode item : step.get("ops")) {
            add(commit, item);
        }
        if (step.has("fence")) {
            commit.ifFence((Fence) named.get(text(step, "fence")));
        }
        return step.has("idempotency_key") ? commit.idempotencyKey(text(step, "idempotency_key")) : commit;
    }

    private void add(Commit commit, JsonNode item) {
        Supplier<Version> version = () -> (Version) named.get(item.get(2).asText());
        Map<String, Consumer<String>> parts = Map.of(
                "absent", commit::ifAbsent,
                "present", commit::ifPresent,
                "version", key -> commit.ifVersion(key, version.get()),
                "unchanged", prefix -> commit.ifUnchanged(prefix, version.get()),
                "put", key -> commit.put(key, bytes(item.get(2))),
                "delete", commit::delete,
                "delete_prefix", commit::deletePrefix,
                "touch", commit::touch,
                "touch_prefix", commit::touchPrefix);
        parts.get(item.get(0).asText()).accept(item.get(1).asText());
    }

    private Freshness freshness(JsonNode step) {
        if (step.has("at_least")) {
            return Freshness.atLeast((Version) named.get(text(step, "at_least")));
        }
        if (step.has("max_age")) {
            return Freshness.maxAge(seconds(step.get("max_age").asDouble()));
        }
        return Map.of("latest", Freshness.latest(), "any", Freshness.any(), "", Freshness.byDefault())
                .get(step.path("freshness").asText());
    }

    private static Version fill(Evenkeel keel, String prefix, int count) {
        Version last = null;
        for (int from = 0; from < count; from += 1000) {
            Commit commit = Commit.create();
            IntStream.range(from, Math.min(count, from + 1000))
                    .forEach(n -> commit.put(prefix + String.format("%05d", n), "" + n));
            last = keel.commit(commit);
        }
        return last;
    }

    private static int transact(Evenkeel keel, String prefix, String key, Client rival) {
        AtomicInteger plans = new AtomicInteger();
        keel.transact(prefix, snapshot -> {
            if (plans.incrementAndGet() == 1 && rival != null) {
                rival.keel.commit(Commit.create().put(prefix + "rival", ""));
            }
            return Commit.create().put(key, "" + snapshot.list(prefix).size());
        });
        return plans.get();
    }

    private static void checkHeard(Heard heard, JsonNode changes) {
        List<String> lines = List.copyOf(heard.lines);
        List<String> expected = new ArrayList<>();
        changes.forEach(change -> expected.add(change.asText()));
        assertThat(expected).isSubsetOf(lines);
        assertThat(lines.contains("reset")).as("a reset").isEqualTo(expected.contains("reset"));
        lines.forEach(heard.lines::remove);
    }

    private static Version release(Object hold) {
        if (hold instanceof Intent) {
            return ((Intent) hold).finish();
        }
        ((Fence) hold).close();
        return null;
    }

    private static byte[] bytes(JsonNode value) {
        if (!value.has("hex")) {
            return value.asText().getBytes(UTF_8);
        }
        // The leading byte keeps zeros and the sign out of the way.
        byte[] marked = new BigInteger("01" + text(value, "hex"), 16).toByteArray();
        return Arrays.copyOfRange(marked, 1, marked.length);
    }

    private static Duration seconds(double seconds) {
        return Duration.ofMillis((long) (seconds * 1000));
    }

    private static String text(JsonNode node, String field) {
        return node.hasNonNull(field) ? node.get(field).asText() : null;
    }

    private final class Client {
        final Evenkeel keel;
        final Source source = new Source(rows);
        final Copier copier = new Copier(key -> "fail".equals(rows.get(key)));
        final LoadingCache<String, String> cache;
        final Heard heard;
        Source.Stall stall;

        Client(Evenkeel keel) {
            this.keel = keel;
            cache = keel.cache().build(source);
            heard = Heard.by(keel);
        }
    }
}
