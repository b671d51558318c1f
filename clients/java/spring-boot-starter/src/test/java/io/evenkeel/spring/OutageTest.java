package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.eventually;
import static io.evenkeel.spring.Waits.inBackground;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.evenkeel.Commit;
import io.evenkeel.EvenkeelException;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.cache.annotation.CachingConfigurer;
import org.springframework.cache.interceptor.CacheErrorHandler;
import org.springframework.cache.interceptor.LoggingCacheErrorHandler;

/** Instance a loses the store, while the application's data can still be read and written. */
@ExtendWith(OutputCaptureExtension.class)
class OutageTest {
    private final Database database = Database.postgres();
    private final int id = database.newPlan();

    @Test
    void readsGoToTheMethodAndKeepNothingUntilTheStoreIsBack(CapturedOutput log) throws Exception {
        int other = database.newPlan();
        try (Link link = new Link(database.address);
                Instance a = via(link, List.of(), "spring.main.web-application-type=servlet");
                Instance b = Instance.on(database)) {
            MeterRegistry meters = a.context.getBean(MeterRegistry.class);
            eventually(() -> {
                a.plans.name(id);
                a.assertCached(id, "old");
                assertThat(a.get("/actuator/health/evenkeel").body()).contains("\"UP\"", "version");
                assertThat(meters.get("evenkeel.in.step").gauge().value()).isOne();
            });

            link.cut();
            b.plans.rename(id, "new");
            eventually(() -> assertThat(a.plans.name(id)).isEqualTo("new"));
            assertThat(a.keel().isInStep()).isFalse();
            assertThat(a.plans.name(other)).isEqualTo("old");
            assertThat(a.plans.nameInSync(other, NOTHING)).isEqualTo("old");
            database.renameUnannounced(other, "unannounced");
            assertThat(meters.get("evenkeel.in.step").gauge().value()).isZero();
            eventually(() -> assertThat(a.get("/actuator/health/evenkeel").body())
                    .contains("\"DOWN\"", "error")
                    .doesNotContain(Database.PASSWORD));

            link.mend();
            eventually(() -> assertThat(a.keel().isInStep()).isTrue());
            assertThat(a.plans.name(other)).isEqualTo("unannounced");
            assertThat(a.plans.name(id)).isEqualTo("new");
            eventually(() -> {
                a.plans.name(id);
                a.assertCached(id, "new");
            });
            assertThat(meters.get("evenkeel.lapses").functionCounter().count()).isPositive();
        }
        assertThat(log).doesNotContain(Database.PASSWORD);
    }

    @Test
    void aWriteWhoseEvictionCannotBeSecuredDoesNotHappen() throws Exception {
        try (Link link = new Link(database.address);
                Instance a = via(link, List.of())) {
            link.cut();
            CompletableFuture<Throwable> transactional =
                    inBackground(() -> catchThrowable(() -> a.plans.rename(id, "new")));
            assertThatThrownBy(() -> a.plans.put(id, "new", NOTHING)).isInstanceOf(EvenkeelException.class);
            assertThat(transactional.join()).isInstanceOf(EvenkeelException.class);
            assertThat(database.nameOf(id)).isEqualTo("old");
            link.mend();
        }
    }

    @Test
    void aLenientErrorHandlerLetsTheWriteGoOnAndItsEvictionFollowsWhenTheStoreIsBack() throws Exception {
        try (Link link = new Link(database.address);
                Instance a = via(link, List.of(Lenient.class));
                Instance b = Instance.on(database)) {
            b.plans.name(id);
            link.cut();
            a.plans.put(id, "new", NOTHING);
            Gauge unsent = a.context
                    .getBean(MeterRegistry.class)
                    .get("evenkeel.unsent.caches")
                    .gauge();
            assertThat(unsent.value()).isOne();
            link.mend();
            eventually(() -> assertThat(b.plans.name(id)).isEqualTo("new"));
            eventually(() -> assertThat(unsent.value()).isZero());
        }
    }

    @Test
    void anOutageThatOutlastsTheHistoryDropsEverything() throws Exception {
        try (Link link = new Link(database.address);
                Instance a = via(link, List.of());
                Instance b = Instance.on(database)) {
            eventually(() -> {
                a.plans.name(id);
                a.assertCached(id, "old");
            });
            link.cut();
            b.plans.rename(id, "new");
            b.keel().commit(Commit.create().touch("later"));
            Process prune = database.command("prune", "--older-than", "0s").start();
            assertThat(prune.waitFor()).isZero();
            link.mend();
            eventually(() -> assertThat(a.keel().status().resets()).isPositive());
            eventually(() -> assertThat(a.keel().isInStep()).isTrue());
            assertThat(a.plans.name(id)).isEqualTo("new");
        }
    }

    private Instance via(Link link, List<Class<?>> beans, String... properties) {
        List<String> all = new ArrayList<>(List.of(
                "evenkeel.store=" + database.urlVia(link.address()),
                "evenkeel.username=" + Database.USER,
                "evenkeel.password=" + Database.PASSWORD,
                "evenkeel.lease=3s",
                "management.endpoint.health.show-details=always"));
        all.addAll(List.of(properties));
        return Instance.on(database, beans, all.toArray(String[]::new));
    }

    static class Lenient implements CachingConfigurer {
        @Override
        public CacheErrorHandler errorHandler() {
            return new LoggingCacheErrorHandler();
        }
    }
}
