package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static io.evenkeel.Rig.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.Collections;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What the client sends, and what it does when answers are late or lost. */
class ProtocolTest {
    @RegisterExtension
    final Rig rig = new Rig();

    private final AtomicLong skipped = new AtomicLong();
    private Gateway gateway;
    private Evenkeel keel;

    @BeforeEach
    void start() throws Exception {
        gateway = rig.own(new Gateway(new Server(rig, rig.store, "--lease", "10m")));
        keel = rig.own(Evenkeel.builder(gateway.url())
                .clock(() -> System.nanoTime() + skipped.get())
                .start());
    }

    @Test
    void readsFillsAndPinsSendNothing() {
        Version version = keel.commit(Commit.create().put("k", "x"));
        keel.commit(Commit.create().put("later", "x"));
        gateway.routes.clear();
        LoadingCache<String, String> cache = keel.cache().build(new Source());
        for (int n = 0; n < 100; n++) {
            cache.get("rows/" + n % 10);
            keel.pin("rows/").close();
            keel.read(Freshness.atLeast(version));
            keel.read(Freshness.maxAge(Duration.ofMinutes(5)));
        }
        keel.trackedTables();
        assertThat(gateway.routes).filteredOn(route -> !route.equals("sync")).containsExactly("status");
        assertThat(keel.read(Freshness.latest()).revision()).isEqualTo(2);
    }

    @Test
    void theDeadlineCountsFromTheRequestAndNotFromTheReply() throws Exception {
        CountDownLatch over = new CountDownLatch(1);
        rig.own((AutoCloseable) over::countDown);
        AtomicInteger answers = new AtomicInteger();
        until(() -> Collections.frequency(gateway.routes, "sync") == 2);
        gateway.passes = route -> {
            if (route.equals("sync") && answers.incrementAndGet() == 1) {
                skipped.addAndGet(Duration.ofMinutes(10).toNanos());
            } else if (route.equals("sync")) {
                Rig.pass(over);
            }
            return true;
        };
        rig.run("put", "--store", rig.store, "k", "x");
        until(() -> keel.read(Freshness.any()).get("k").isPresent());
        assertThatThrownBy(keel::snapshot).isInstanceOf(StaleException.class);
    }

    @Test
    void aCommitThatIsRefusedAfterAnUnansweredAttemptCanNeverApply() {
        keel.commit(Commit.create().put("lock", "theirs"));
        AtomicInteger commits = new AtomicInteger();
        gateway.passes = route -> !route.equals("commit") || commits.incrementAndGet() > 1;
        Commit take = Commit.create().idempotencyKey("once").ifAbsent("lock").put("lock", "mine");
        assertThatThrownBy(() -> keel.commit(take)).isInstanceOf(ConflictException.class);
        keel.commit(Commit.create().delete("lock"));
        // As the first attempt would, had it been held up on its way.
        assertThatThrownBy(() -> keel.commit(take)).hasMessageContaining("refused or given up");
    }

    @Test
    void aCommitWhoseAnswerIsLostIsSentAgainAndAppliesOnce() {
        AtomicInteger commits = new AtomicInteger();
        gateway.passes = route -> !route.equals("commit") || commits.incrementAndGet() > 2;
        Version version = keel.commit(Commit.create().ifAbsent("k").put("k", "x"));
        assertThat(commits).hasValue(3);
        assertThat(keel.read(Freshness.latest()).version()).isEqualTo(version);
        assertThat(keel.snapshot().revision()).isOne();
    }

    @Test
    void aCommitThatIsNeverAnsweredIsIndeterminate() {
        gateway.passes = route -> !route.equals("commit");
        Commit commit = Commit.create().ifAbsent("k").put("k", "x").idempotencyKey("job-1");
        assertThatThrownBy(() -> keel.commit(commit))
                .isInstanceOf(IndeterminateException.class)
                .hasMessageContaining("job-1");
        gateway.passes = route -> true;
        assertThat(keel.commit(commit)).isEqualTo(keel.snapshot().version());
    }

    @Test
    void aClientThatCannotReadItsOwnWriteIsOutOfStepUntilItCan() {
        gateway.passes = route -> route.equals("commit");
        keel.commit(Commit.create().put("k", "x"));
        assertThatThrownBy(keel::snapshot).isInstanceOf(StaleException.class);
        gateway.passes = route -> true;
        until(keel::isInStep);
        assertThat(keel.snapshot().getString("k")).contains("x");
    }

    @Test
    void aClaimWhoseAnswerIsLostIsNotLeftBehind() throws Exception {
        gateway.passes = route -> !route.matches("\\d+");
        assertThatThrownBy(() -> keel.claim("job")).isInstanceOf(UnavailableException.class);
        Evenkeel other = rig.start("b");
        eventually(() -> assertThat(other.claim("job")).isPresent());
    }

    @Test
    void anInterruptedCommitIsIndeterminateAndKeepsTheInterrupt() {
        Thread caller = Thread.currentThread();
        CountDownLatch returned = new CountDownLatch(1);
        gateway.passes = route -> {
            if (route.equals("commit")) {
                caller.interrupt();
                Rig.pass(returned);
            }
            return true;
        };
        assertThatThrownBy(() -> keel.commit(Commit.create().put("k", "x"))).isInstanceOf(IndeterminateException.class);
        returned.countDown();
        assertThat(Thread.interrupted()).isTrue();
    }
}
