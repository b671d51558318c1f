package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The longest test, which begins first so that it runs beside the others. */
@Order(1)
class OutageTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @Test
    void withTheDatabaseAwayForAMinuteACacheOfAnotherSourceAnswersEveryReadRightly() throws Exception {
        Duration lease = Duration.ofSeconds(4);
        Database database = new Database(Database.Kind.POSTGRES);
        Link link = rig.own(new Link(database.address));
        Evenkeel keel = rig.own(
                database.clientVia(rig, "a", link.address()).lease(lease).start());
        Evenkeel writer = rig.own(database.client(rig, "b").lease(lease).start());
        Source source = new Source();
        LoadingCache<String, String> cache = keel.cache().build(source);
        source.rows.put("rows/1", "before");
        assertThat(cache.get("rows/1")).isEqualTo("before");

        link.cut();
        long cut = System.nanoTime();
        source.rows.put("rows/1", "settled");
        writer.settle(writer.commit(Commit.create().touch("rows/1")));
        assertThat(cache.get("rows/1")).isEqualTo("settled");
        assertThatThrownBy(keel::snapshot).isInstanceOf(StaleException.class);
        assertThatThrownBy(() -> keel.pin("rows/")).isInstanceOf(StaleException.class);
        Future<Version> commit =
                rig.inBackground(() -> keel.commit(Commit.create().put("k", "x")));
        Future<Intent> intent = rig.inBackground(() -> keel.intent("rows/1"));
        Future<Version> settle = rig.inBackground(() -> keel.settle(null, "", Duration.ofSeconds(1)));

        for (int round = 0; System.nanoTime() - cut < SECONDS.toNanos(60); round++) {
            source.rows.put("rows/1", "round " + round);
            assertThat(cache.get("rows/1")).isEqualTo("round " + round);
            // This only paces the reads, so that the other tests get the processor.
            Thread.sleep(5);
        }
        for (Future<?> needsTheStore : List.of(commit, intent, settle)) {
            assertThatThrownBy(needsTheStore::get).hasCauseInstanceOf(EvenkeelException.class);
        }
        assertThat(keel.status().isInStep()).isFalse();
        assertThat(keel.status().error()).isPresent();

        link.mend();
        source.rows.put("rows/1", "after");
        eventually(() -> {
            int loads = source.loads("rows/1");
            assertThat(cache.get("rows/1")).isEqualTo("after");
            assertThat(source.loads("rows/1")).isEqualTo(loads);
        });
        assertThat(keel.status().lapses()).isPositive();
        assertThat(keel.status().resets()).isZero();
    }
}
