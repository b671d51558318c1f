package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static io.evenkeel.Rig.until;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What the shared scenarios leave out of pins, intents and reconcilers. */
class CoordinationTest {
    private static final Duration BRIEFLY = Duration.ofMillis(500);

    @RegisterExtension
    final Rig rig = new Rig();

    private Evenkeel keel;

    @BeforeEach
    void start() throws IOException {
        // So long that a settle which waited for the next regular sync would time out.
        keel = rig.own(rig.client("a").lease(Duration.ofMinutes(10)).start());
    }

    @Test
    void morePinsThanASyncCanListStillAllBlock() {
        List<Pin> pins = IntStream.range(100, 350)
                .mapToObj(n -> keel.pin("t/" + n + "/"))
                .collect(Collectors.toList());
        Version version = keel.commit(Commit.create().touch("t/349/x"));
        eventually(() -> assertThat(blockers(version, "t/349/"))
                .extracting(Blocker::reason)
                .contains("pin"));
        pins.forEach(Pin::close);
        assertThat(keel.settle(version)).isEqualTo(version);
    }

    @Test
    void aFenceThatIsClosedOrAnothersRefuses() throws IOException {
        Pin pin = keel.pin("t/");
        Evenkeel other = rig.start("b");
        assertThatThrownBy(() -> other.commit(Commit.create().ifFence(pin).touch("k")))
                .isInstanceOf(InvalidException.class);
        pin.close();
        assertThat(pin.validFor()).isZero();
        assertThatThrownBy(() -> keel.commit(Commit.create().ifFence(pin).touch("k")))
                .isInstanceOf(ConflictException.class);
    }

    @Test
    void anIntentThatIsClosedOrLeftOpenAtCloseBecomesATouch() throws IOException {
        Heard heard = Heard.by(rig.start("b"));
        keel.intent("closed").close();
        until(() -> heard.lines.contains("touch closed") && keel.status().intents() == 0);
        keel.intentPrefix("open/");
        keel.close();
        eventually(() -> assertThat(heard.lines).contains("touch_prefix open/"));
    }

    @Test
    void oneFailingKeyAmongManyIsNamedAndDelaysNoOther() {
        AtomicBoolean isBroken = new AtomicBoolean(true);
        Copier copier = new Copier(key -> key.equals("g/250") && isBroken.get());
        Reconciliation work = keel.reconcile("g/", copier);
        Commit many = Commit.create();
        IntStream.range(0, 300).forEach(n -> many.put("g/" + n, "open"));
        Version version = keel.commit(many);

        until(() -> keel.status().unfinishedKeys() == 1 && keel.status().failingKeys() == 1);
        assertThat(copier.copies).hasSize(299);
        assertThatThrownBy(() -> work.awaitCaughtUp(Duration.ZERO))
                .hasMessageContainingAll("g/250", "the disk is full");
        eventually(() -> assertThat(blockers(version, "g/"))
                .anyMatch(it -> it.error().orElse("").contains("the disk is full")));

        isBroken.set(false);
        keel.settle(version, "g/", Rig.TIMEOUT);
        assertThat(copier.copies).hasSize(300);
        assertThat(work.failing()).isEmpty();
        keel.settle(keel.commit(Commit.create().deletePrefix("g")));
        assertThat(copier.copies).isEmpty();
    }

    @Test
    void callsForOneKeyNeverOverlapAndTheNextGetsTheNewestEntry() {
        CountDownLatch mayReturn = new CountDownLatch(1);
        List<String> calls = new CopyOnWriteArrayList<>();
        Reconciliation work = keel.reconcile("g/", applying(entry -> {
            calls.add("begin " + entry.string());
            Rig.pass(mayReturn);
            calls.add("end " + entry.string());
        }));
        keel.commit(Commit.create().put("g/1", "first"));
        until(() -> calls.size() == 1);
        keel.commit(Commit.create().put("g/1", "skipped"));
        keel.commit(Commit.create().put("g/1", "last"));
        mayReturn.countDown();
        work.awaitCaughtUp(Rig.TIMEOUT);
        assertThat(calls).containsExactly("begin first", "end first", "begin last", "end last");
    }

    @Test
    void aCallThatHangsIsInterruptedAndTriedAgain() {
        AtomicInteger calls = new AtomicInteger();
        Reconciler hangsOnce = applying(entry -> {
            while (calls.get() == 0 && !Thread.currentThread().isInterrupted()) {
                LockSupport.park();
            }
            calls.incrementAndGet();
        });
        keel.reconcile("g/", hangsOnce, ReconcileOptions.defaults().timeout(BRIEFLY));
        keel.settle(keel.commit(Commit.create().put("g/1", "")));
        assertThat(calls).hasValueGreaterThan(1);
    }

    @Test
    void aSweepAppliesAgainWhatHasBeenLost() {
        Copier copier = new Copier(key -> false);
        keel.commit(Commit.create().put("g/1", "open"));
        keel.reconcile("g/", copier, ReconcileOptions.defaults().sweep(Duration.ofMillis(20)))
                .awaitCaughtUp(Rig.TIMEOUT);
        assertThat(copier.copies.remove("g/1")).isEqualTo("open");
        until(() -> copier.copies.containsKey("g/1"));
    }

    @Test
    void aClosedReconcilerBlocksNoSettle() {
        Reconciliation work = keel.reconcile("g/", new Copier(key -> true));
        Version version = keel.commit(Commit.create().put("g/1", ""));
        eventually(() ->
                assertThat(blockers(version, "")).extracting(Blocker::reason).contains("reconciler"));
        work.close();
        assertThat(keel.settle(version)).isEqualTo(version);
    }

    @Test
    void transactionsThatRaceLoseNoUpdate() throws Exception {
        List<Future<Version>> racers = new ArrayList<>();
        for (int n = 0; n < 8; n++) {
            racers.add(rig.inBackground(
                    () -> keel.transact("ids/", ids -> Commit.create().put("ids/" + ids.size(), ""))));
        }
        for (Future<Version> racer : racers) {
            racer.get();
        }
        assertThat(keel.snapshot().size()).isEqualTo(8);
    }

    private List<Blocker> blockers(Version version, String prefix) {
        TimeoutException timeout =
                catchThrowableOfType(TimeoutException.class, () -> keel.settle(version, prefix, BRIEFLY));
        return requireNonNull(timeout, "it settled").blockers();
    }

    private static Reconciler applying(Consumer<Entry> apply) {
        return new Reconciler() {
            @Override
            public void apply(String key, Entry entry) {
                apply.accept(entry);
            }

            @Override
            public void remove(String key) {}
        };
    }
}
