package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The history, and tokens with scopes. */
class HistoryTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @ParameterizedTest
    @ValueSource(strings = {"SQLITE", "POSTGRES", "MYSQL", "ETCD", "ZOOKEEPER", "PD"})
    void aSettledRevertIsOnTwoServersAndInAClient(String kind) throws Exception {
        String store = store(kind);
        String namespace = "n" + UUID.randomUUID();
        List<Server> servers = List.of(
                new Server(rig, store, "--namespace", namespace), new Server(rig, store, "--namespace", namespace));
        Evenkeel keel = rig.own(rig.client("a", store).namespace(namespace).start());
        keel.commit(Commit.create().put("a", "old a").put("b", "old b"));
        Version bad = keel.commit(Commit.create().put("a", "bad").delete("b").put("c", "bad"));

        rig.run("revert", bad.toString(), "--settle", "--store", store, "--namespace", namespace);

        assertThat(keel.snapshot().getString("a")).hasValue("old a");
        assertThat(keel.snapshot().getString("b")).hasValue("old b");
        assertThat(keel.snapshot().getString("c")).isEmpty();
        for (Server server : servers) {
            try (InputStream list =
                    URI.create(server.url() + "/v1/entries").toURL().openStream()) {
                assertThat(Json.parse(list.readAllBytes()).list("entries", Json.class))
                        .map(it -> it.text("value"))
                        .containsExactly("old a", "old b");
            }
        }
        assertThatThrownBy(() -> keel.history().revert(bad))
                .isInstanceOf(ConflictException.class)
                .hasMessageContaining("\"a\", \"b\", \"c\" changed");
    }

    @Test
    void theHistorySaysWhoChangedWhatAndUndoesIt() throws Exception {
        Evenkeel keel = rig.start("a");
        String key = "limits/a+b &é";
        Version first = keel.commit(Commit.create().put(key, new byte[] {-1, 0}));
        Version second = keel.transact(
                "limits/",
                unused -> Commit.create().put(key, "1").author("on-call").message("Slow down"));

        HistoryPage newest = keel.history().log("limits/", null, 1);
        CommitRecord record = newest.records().get(0);
        assertThat(List.of(record.version(), record.author(), record.message()))
                .containsExactly(second, "on-call", "Slow down");
        assertThat(record.time())
                .isBetween(
                        Instant.now().minus(Duration.ofHours(1)), Instant.now().plusSeconds(1));
        assertThat(keel.history()
                        .log("limits/", newest.next().orElseThrow(), 1)
                        .records()
                        .get(0)
                        .author())
                .startsWith(System.getProperty("user.name") + "@");
        CommitRecord.Diff diff = keel.history().show(second).diffs().get(0);
        assertThat(diff.before().bytes().orElseThrow()).containsExactly(-1, 0);
        assertThat(diff.after().string()).hasValue("1");
        assertThat(keel.history().of(key).records())
                .map(it -> it.diffs().get(0).before().state())
                .containsExactly(PastValue.State.PRESENT, PastValue.State.ABSENT);
        assertThat(keel.history().getAt(key, second).orElseThrow()).isEqualTo("1".getBytes(UTF_8));
        assertThat(keel.history().getAt("other", first)).isEmpty();

        Version reverted = keel.history().revert(second, "lead", null);
        assertThat(keel.snapshot().version()).isEqualTo(reverted);
        assertThat(keel.history().show(reverted).author()).isEqualTo("lead");

        rig.own(rig.client("b").history(false).start()).commit(Commit.create().touch("quiet"));
        assertThat(keel.history().log("").gaps()).map(HistoryPage.Gap::last).containsExactly(4L);
    }

    @Test
    void aScopedClientCachesNothingThatItWouldNotHearOf() throws Exception {
        Path tokens = rig.folder.resolve("tokens.toml");
        String token = rig.run("token", "billing", "--file", tokens.toString(), "--write", "in/", "--sessions");
        String url = new Server(rig, rig.store, "--tokens", tokens.toString()).url();
        assertThatThrownBy(Evenkeel.builder(url).token(token)::start)
                .isInstanceOf(IncompatibleException.class)
                .hasMessageContaining("mirror no more");
        Evenkeel keel = rig.own(Evenkeel.builder(url).token(token).mirror("in/").start());
        AtomicInteger loads = new AtomicInteger();
        LoadingCache<String, Integer> cache = keel.cache().build((String key, Dependencies on) -> {
            on.key(key);
            return loads.incrementAndGet();
        });

        assertThat(List.of(cache.get("in/a"), cache.get("in/a"), cache.get("out/a"), cache.get("out/a")))
                .containsExactly(1, 1, 2, 3);
        assertThat(List.of("in/a", "in", "out/")).map(keel::hearsOf).containsExactly(true, false, false);
        rig.run("touch", "", "--prefix", "--settle", "--store", rig.store);
        assertThat(cache.get("in/a")).isEqualTo(4);
        Version version = keel.commit(Commit.create().put("in/a", "1").author("someone else"));
        assertThat(keel.history().show(version).author()).isEqualTo("billing");
    }

    private String store(String kind) throws Exception {
        if (List.of("POSTGRES", "MYSQL").contains(kind)) {
            return new Database(Database.Kind.valueOf(kind)).urlWithAccount();
        }
        return kind.equals("SQLITE")
                ? rig.store
                : kind.toLowerCase(Locale.ROOT) + "://" + Rig.variable("EVENKEEL_TEST_" + kind);
    }
}
