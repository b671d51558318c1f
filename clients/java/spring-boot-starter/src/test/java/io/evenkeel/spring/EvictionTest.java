package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.evenkeel.Commit;
import io.evenkeel.Version;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import reactor.core.publisher.Mono;

/** Evictions that no transaction carries. */
@ExtendWith(OutputCaptureExtension.class)
class EvictionTest extends TwoInstances {
    @Test
    void anEvictionReachesAnInstanceThatDoesNothing() {
        fillBoth();
        a.plans.evictAfter(id, () -> a.plans.write(id, "new"));
        assertThat(a.plans.name(id)).isEqualTo("new");
        eventually(() -> assertThat(b.plans.name(id)).isEqualTo("new"));
    }

    @Test
    void aMethodThatWritesAndThenThrowsStillEvicts() {
        fillBoth();
        assertThatThrownBy(() -> a.plans.evictAfter(id, () -> {
                    a.plans.write(id, "new");
                    throw new IllegalStateException("too late");
                }))
                .hasMessage("too late");
        assertRenamedByA();
    }

    @Test
    void aFalseConditionEvictsNothing() {
        fillBoth();
        Version before = a.keel().settle();
        a.plans.evictIf(id, false);
        assertThat(a.keel().settle()).isEqualTo(before);
        a.assertCached(id, "old");
    }

    @Test
    void allEntriesEmptiesOneCacheEverywhere() {
        fillBoth();
        b.plans.anything(id, () -> "kept");
        a.plans.evictAll(() -> a.plans.write(id, "new"));
        assertRenamedByA();
        assertThat(b.plans.anything(id, () -> "loaded again")).isEqualTo("kept");
    }

    @Test
    void beforeInvocationEvictsAtOnceAndAgainAfterTheWrite() {
        fillBoth();
        database.renameUnannounced(id, "unannounced");
        a.plans.evictBefore(id, () -> {
            assertThat(a.plans.name(id)).isEqualTo("unannounced");
            b.caughtUp().name(id);
            a.plans.write(id, "new");
        });
        assertRenamedByA();
    }

    @Test
    void twoCachesAreEvictedTogether() {
        b.plans.anything(id, () -> b.plans.name(id));
        a.plans.evictBoth(id, () -> a.plans.write(id, "new"));
        assertThat(b.caughtUp().anything(id, () -> b.plans.name(id))).isEqualTo("new");
    }

    @Test
    void ofTwoPutsTheLaterWriteIsRead() {
        fillBoth();
        a.plans.put(id, "earlier", () -> b.plans.put(id, "new", NOTHING));
        assertRenamedByA();
    }

    @Test
    void aKeyFromTheResultIsEvicted() {
        fillBoth();
        a.plans.saveUntransacted(id, "new", NOTHING);
        assertRenamedByA();
    }

    @Test
    void aFutureEvictsWhenItEndsEvenIfItsCallerHasCancelled() {
        CompletableFuture<String> work = new CompletableFuture<>();
        a.plans.evictWhenDone(id, work).cancel(true);
        fillBoth();
        a.plans.write(id, "new");
        work.complete("done");
        assertRenamedByA();
        assertThat(a.keel().status().intents()).isZero();
    }

    @Test
    void aMonoEvictsWhenItEnds() {
        Mono<String> rename = a.plans.renameAsMono(id, "new");
        fillBoth();
        rename.block();
        assertRenamedByA();
    }

    @ParameterizedTest
    @ValueSource(strings = {"evict", "evictIfPresent", "clear", "invalidate", "put"})
    void aCachesOwnMethodsReachTheOthers(String method) {
        fillBoth();
        a.plans.write(id, "new");
        switch (method) {
            case "evict" -> a.cache().evict(id);
            case "evictIfPresent" -> assertThat(a.cache().evictIfPresent(id)).isTrue();
            case "clear" -> a.cache().clear();
            case "invalidate" -> assertThat(a.cache().invalidate()).isTrue();
            default -> a.cache().put(id, "from who knows when");
        }
        assertRenamedByA();
    }

    @Test
    void aBarePutSaysThatItKeepsNothing(CapturedOutput log) {
        a.caches().getCache("by-hand").put(id, "value");
        assertThat(a.caches().getCache("by-hand").get(id)).isNull();
        assertThat(log).contains("Cache.put on by-hand", "Cache.get(key, loader)");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "cache/", "cache/pl", "cache/plans/"})
    void aTouchOfAPrefixEvicts(String prefix) {
        fillBoth();
        a.plans.write(id, "new");
        a.keel().commit(Commit.create().touchPrefix(prefix));
        assertRenamedByA();
    }

    @Test
    void aTriggerEvictsForAWriterOutsideTheApplication() {
        database.sql.execute("CREATE TABLE tracked (id INT PRIMARY KEY)");
        a.keel().trackToml("[[track]]\ntable = \"tracked\"\nkey = \"cache/plans/{id}\"\n");
        eventually(() -> {
            b.caughtUp().name(id);
            assertThat(b.cache().get(id)).isNotNull();
        });
        database.renameUnannounced(id, "new");
        database.sql.update("INSERT INTO tracked VALUES (?)", id);
        assertThat(b.caughtUp().name(id)).isEqualTo("new");
    }
}
