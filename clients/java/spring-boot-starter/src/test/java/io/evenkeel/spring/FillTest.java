package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.eventually;
import static io.evenkeel.spring.Waits.inBackground;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.evenkeel.Version;
import io.evenkeel.spring.Waits.Gate;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a read keeps, and what it must not. */
class FillTest extends TwoInstances {
    enum Way {
        PLAIN,
        NAMED_MANAGER,
        SYNC,
        FUTURE,
        FUTURE_IN_SYNC,
        MONO,
        BY_HAND
    }

    @ParameterizedTest
    @EnumSource
    void aReadKeepsItsValueAndSendsNothing(Way way) {
        Version before = a.keel().settle();
        assertThat(read(way, NOTHING)).isEqualTo("old");
        database.renameUnannounced(id, "unannounced");
        assertThat(read(way, NOTHING)).isEqualTo("old");
        assertThat(a.keel().settle()).isEqualTo(before);
    }

    @ParameterizedTest
    @EnumSource
    void aLoadThatAChangeOvertakesIsNotKept(Way way) {
        assertThat(read(way, this::renameOnB)).isEqualTo("old");
        assertThat(read(way, NOTHING)).isEqualTo("new");
        a.assertCached(id, "new");
    }

    @Test
    void aLoadThatAllEntriesOvertakesIsNotKept() {
        a.plans.name(id, () -> {
            b.plans.evictAll(() -> b.plans.write(id, "new"));
            a.caughtUp();
        });
        assertThat(a.plans.name(id)).isEqualTo("new");
    }

    @Test
    void aChangeToAnotherKeyLetsTheLoadBeKept() {
        int other = database.newPlan();
        a.plans.name(id, () -> {
            b.plans.rename(other, "new");
            a.caughtUp();
        });
        a.assertCached(id, "old");
    }

    @Test
    void aSlowLoadDoesNotBorrowTheStartOfALaterOne() {
        Gate slow = new Gate();
        Gate later = new Gate();
        CompletableFuture<String> first = a.plans.nameLater(id, slow);
        slow.awaitArrival();
        renameOnB();
        CompletableFuture<String> second = a.plans.nameLater(id, later);
        later.open();
        assertThat(second.join()).isEqualTo("new");
        slow.open();
        assertThat(first.join()).isEqualTo("old");
        a.assertCached(id, "new");
    }

    @Test
    void readersInSyncShareALoad() {
        Gate gate = new Gate();
        int reads = a.plans.reads();
        CompletableFuture<String> leader = inBackground(() -> a.plans.nameInSync(id, gate));
        gate.awaitArrival();
        CompletableFuture<Thread> thread = new CompletableFuture<>();
        CompletableFuture<String> follower = inBackground(() -> {
            thread.complete(Thread.currentThread());
            return a.plans.nameInSync(id, NOTHING);
        });
        eventually(() -> assertThat(thread.join().getState()).isEqualTo(Thread.State.TIMED_WAITING));
        gate.open();
        assertThat(List.of(leader.join(), follower.join())).containsOnly("old");
        assertThat(a.plans.reads()).isEqualTo(reads + 1);
    }

    @Test
    void aSharedFutureOutlivesTheCancellationOfItsFirstCaller() {
        Gate gate = new Gate();
        int reads = a.plans.reads();
        CompletableFuture<String> leader = a.plans.nameLaterInSync(id, gate);
        CompletableFuture<String> follower = a.plans.nameLaterInSync(id, NOTHING);
        leader.cancel(true);
        gate.open();
        assertThat(follower.join()).isEqualTo("old");
        assertThat(a.plans.reads()).isEqualTo(reads + 1);
    }

    @ParameterizedTest
    @EnumSource(names = {"SYNC", "FUTURE_IN_SYNC"})
    void aReaderWhoComesAfterAChangeDoesNotShareAnEarlierLoad(Way way) {
        Gate gate = new Gate();
        CompletableFuture<String> early = inBackground(() -> read(way, gate));
        gate.awaitArrival();
        renameOnB();
        assertThat(inBackground(() -> read(way, NOTHING)))
                .succeedsWithin(Duration.ofSeconds(20))
                .isEqualTo("new");
        gate.open();
        assertThat(early.join()).isEqualTo("old");
        a.assertCached(id, "new");
    }

    @ParameterizedTest
    @EnumSource
    void aFailureIsNotKept(Way way) {
        Throwable failure = catchThrowable(() -> read(way, () -> {
            throw new IllegalStateException("the source failed");
        }));
        assertThat(failure).hasStackTraceContaining("the source failed");
        assertThat(read(way, NOTHING)).isEqualTo("old");
    }

    @Test
    void absenceIsKeptUntilItIsEvicted() {
        assertThat(a.plans.nameIfAny(-id)).isEmpty();
        a.assertCached(-id, null);
        assertThat(a.plans.nameLater(-id, NOTHING).join()).isNull();
        b.plans.rename(-id, "new");
        assertThat(a.caughtUp().nameIfAny(-id)).contains("new");
    }

    @Test
    void aPutAfterAMissThatKeptNothingStillReachesTheOthers() {
        assertThat(a.plans.nameUnlessAbsent(-id)).isNull();
        assertThat(a.cache().get(-id)).isNull();
        assertThat(b.plans.name(-id)).isNull();
        a.plans.put(-id, "new", NOTHING);
        assertThat(b.caughtUp().name(-id)).isEqualTo("new");
    }

    @Test
    void hearingOfAnEvictionSendsNothing() {
        fillBoth();
        b.plans.rename(id, "new");
        Version evicted = b.keel().status().version();
        assertThat(a.caughtUp().name(id)).isEqualTo("new");
        assertThat(a.keel().settle()).isEqualTo(evicted);
    }

    private String read(Way way, Runnable then) {
        return switch (way) {
            case PLAIN -> a.plans.name(id, then);
            case NAMED_MANAGER -> a.plans.nameFromNamedManager(id, then);
            case SYNC -> a.plans.nameInSync(id, then);
            case FUTURE -> a.plans.nameLater(id, then).join();
            case FUTURE_IN_SYNC -> a.plans.nameLaterInSync(id, then).join();
            case MONO -> a.plans.nameAsMono(id, then).block();
            case BY_HAND -> a.cache().get(id, () -> {
                String name = a.plans.read(id);
                then.run();
                return name;
            });
        };
    }
}
