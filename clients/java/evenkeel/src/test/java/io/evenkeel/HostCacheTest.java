package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static io.evenkeel.Rig.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Listeners and loads, as a host with a cache of its own uses them. */
class HostCacheTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @Test
    void aVersionIsNeitherPublishedNorConfirmedUntilTheListenerHasReturned() throws Exception {
        Evenkeel writer = rig.start("a");
        Evenkeel host = rig.own(rig.client("b").lease(Duration.ofMinutes(10)).start());
        CountDownLatch entered = new CountDownLatch(1);
        CountDownLatch mayReturn = new CountDownLatch(1);
        host.listen(onChanges(() -> {
            entered.countDown();
            Rig.pass(mayReturn);
        }));
        Version version = writer.commit(Commit.create().put("k", "x"));
        Rig.pass(entered);
        assertThat(host.snapshot().get("k")).isEmpty();
        assertThatThrownBy(() -> writer.settle(version, "", Duration.ofSeconds(1)))
                .isInstanceOf(TimeoutException.class);
        mayReturn.countDown();
        writer.settle(version);
        assertThat(host.snapshot().getString("k")).contains("x");
    }

    @Test
    void anInsertRunsOnlyIfNothingThatItNamedHasChanged() throws Exception {
        Evenkeel keel = rig.start("a");
        Load byKey = keel.beginLoad().key("t/1");
        Load byPrefix = keel.beginLoad();
        Load unrelated = keel.beginLoad().key("t/10").prefix("u/");
        keel.commit(Commit.create().touch("t/1"));
        List<String> inserted = new ArrayList<>();
        assertThat(byKey.ifCurrent(() -> inserted.add("by key"))).isFalse();
        assertThat(byPrefix.prefix("t/").ifCurrent(() -> inserted.add("by prefix")))
                .isFalse();
        assertThat(unrelated.ifCurrent(() -> inserted.add("unrelated"))).isTrue();
        assertThat(keel.beginLoad().key("t/1").ifCurrent(() -> inserted.add("later")))
                .isTrue();
        assertThat(inserted).containsExactly("unrelated", "later");
        assertThatThrownBy(() -> keel.beginLoad().ifCurrent(inserted::clear)).isInstanceOf(InvalidException.class);
    }

    @Test
    void aChangeThatArrivesDuringAnInsertIsHeardAfterIt() throws Exception {
        Evenkeel writer = rig.start("a");
        Evenkeel host = rig.start("b");
        Heard heard = Heard.by(host);
        host.beginLoad().key("k").ifCurrent(() -> {
            Version version = writer.commit(Commit.create().touch("k"));
            assertThatThrownBy(() -> writer.settle(version, "", Duration.ofSeconds(1)))
                    .isInstanceOf(TimeoutException.class);
            heard.lines.add("insert");
        });
        writer.settle();
        assertThat(heard.lines).containsExactly("insert", "touch k");
    }

    @Test
    void aListenerThatFailsIsResetAndWhileThatFailsTheClientDoesNotMoveOn() throws Exception {
        Evenkeel writer = rig.start("a");
        Evenkeel host = rig.own(rig.client("b").lease(Duration.ofSeconds(3)).start());
        AtomicBoolean canReset = new AtomicBoolean();
        host.listen(new Listener() {
            @Override
            public void onChanges(List<Change> changes, Snapshot next) {
                throw new IllegalStateException("cannot evict");
            }

            @Override
            public void onReset(Snapshot next) {
                if (!canReset.get()) {
                    throw new IllegalStateException("cannot clear");
                }
            }
        });
        writer.commit(Commit.create().put("k", "x"));
        eventually(() -> assertThatThrownBy(host::snapshot).hasMessageContaining("cannot clear"));
        canReset.set(true);
        eventually(() -> assertThat(host.snapshot().getString("k")).contains("x"));
    }

    @Test
    void aListenerThatWouldWaitForItsOwnLoopIsRefusedAndAClosedOneIsNotCalled() throws Exception {
        Evenkeel keel = rig.start("a");
        List<InvalidException> refusals = new CopyOnWriteArrayList<>();
        Registration registration =
                keel.listen(onChanges(() -> refusals.add(catchThrowableOfType(InvalidException.class, keel::settle))));
        keel.commit(Commit.create().touch("k"));
        registration.close();
        keel.commit(Commit.create().touch("k"));
        assertThat(refusals).singleElement().isNotNull();
    }

    @Test
    void noInvalidationIsLostWhileReadersFillAndEnginesDie() throws Exception {
        Evenkeel writer = rig.start("a");
        Evenkeel host = rig.own(rig.client("b").lease(Duration.ofSeconds(3)).start());
        Source source = new Source();
        LoadingCache<String, String> cache = host.cache().build(source);
        List<String> keys = IntStream.range(0, 10).mapToObj(n -> "rows/" + n).collect(Collectors.toList());
        AtomicBoolean isWriting = new AtomicBoolean(true);
        Future<?> reader = rig.inBackground(() -> {
            while (isWriting.get()) {
                cache.getAll(keys);
                Thread.sleep(1);
            }
            return null;
        });
        for (int round = 0; round < 200; round++) {
            String key = keys.get(round % keys.size());
            source.rows.put(key, "round " + round);
            Version version = writer.commit(Commit.create().touch(key));
            if (round % 70 == 55) {
                host.read(Freshness.atLeast(version));
                rig.killEngine("b");
            }
        }
        isWriting.set(false);
        reader.get();
        writer.settle();
        until(host::isInStep);
        assertThat(cache.getAll(keys)).isEqualTo(source.rows);
        assertThat(host.status().resets()).isZero();
    }

    private static Listener onChanges(Runnable action) {
        return new Listener() {
            @Override
            public void onChanges(List<Change> changes, Snapshot next) {
                action.run();
            }

            @Override
            public void onReset(Snapshot next) {}
        };
    }
}
