package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.evenkeel.Commit;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.springframework.cache.interceptor.SimpleKey;
import org.springframework.data.domain.PageRequest;

/** Which keys can be evicted on another instance, and what becomes of the rest. */
class KeyTest extends TwoInstances {
    private record Tenant(String region, long number) {}

    private record Wrapper(Object inside) {}

    private record AnyCase(String text) {
        @Override
        public boolean equals(Object other) {
            return other instanceof AnyCase that && text.equalsIgnoreCase(that.text);
        }

        @Override
        public int hashCode() {
            return text.toLowerCase(Locale.ROOT).hashCode();
        }
    }

    private enum Tier {
        GOLD
    }

    /** These are in stores and in users' triggers, so they can never change. */
    @Test
    void keysHaveTheirDocumentedNamesInTheStore() {
        Map<Object, String> names = Map.of(
                7L,
                "7",
                "a b/ü",
                "a b/ü",
                Tier.GOLD,
                "GOLD",
                new UUID(0, 1),
                "00000000-0000-0000-0000-000000000001",
                LocalDate.of(2020, 1, 2),
                "2020-01-02",
                new SimpleKey("acme", 7, null),
                "acme/7/null",
                SimpleKey.EMPTY,
                "",
                new Tenant("eu", 7),
                "eu/7",
                Set.of("y", "x"),
                "x/y",
                "\n",
                "#68b329da9893e34099c7d8ad5cb9c940");
        names.forEach((key, name) -> {
            assertThat(a.plans.anything(key, () -> "first")).isEqualTo("first");
            assertThat(a.plans.anything(key, () -> "second")).isEqualTo("first");
            a.keel().commit(Commit.create().touch("cache/anything/" + name));
            assertThat(a.plans.anything(key, () -> "third")).as(name).isEqualTo("third");
        });
    }

    @Test
    void anEqualKeyEvictsOnAnotherInstance() {
        List<Supplier<Object>> keys = List.of(
                () -> "'); DROP TABLE plans; --",
                () -> "nul \0 and half a pair \ud800",
                () -> "é".repeat(600),
                () -> new BigDecimal("1.50"),
                () -> 0.1,
                () -> Instant.ofEpochSecond(5),
                () -> new SimpleKey(new byte[] {1, 2}, List.of(Optional.of("x")), Map.of("k", String.class)));
        for (Supplier<Object> key : keys) {
            b.plans.anything(key.get(), () -> "first");
            assertThat(b.plans.anything(key.get(), () -> "second")).isEqualTo("first");
            a.inTransaction(status -> a.plans.evictAnything(key.get(), NOTHING));
            assertThat(b.caughtUp().anything(key.get(), () -> "third")).isEqualTo("third");
        }
    }

    @Test
    void theOrderOfASetDoesNotMatter() {
        b.plans.anything(new LinkedHashSet<>(List.of(1, 2)), () -> "first");
        a.plans.evictAnything(new LinkedHashSet<>(List.of(2, 1)), NOTHING);
        assertThat(b.caughtUp().anything(new LinkedHashSet<>(List.of(1, 2)), () -> "second"))
                .isEqualTo("second");
    }

    @Test
    void keysThatShareANameNeverShareAValue() {
        a.plans.anything(new SimpleKey("a/b", "c"), () -> "one tenant's");
        assertThat(a.plans.anything(new SimpleKey("a", "b/c"), () -> "another's"))
                .isEqualTo("another's");
    }

    @Test
    void aCachesNameMayHaveAnyCharacter() {
        for (String name : List.of("plans/old", "line\nbreak", "long".repeat(400))) {
            b.caches().getCache(name).get(1, () -> "first");
            assertThat(b.caches().getCache(name).get(1, String.class)).isEqualTo("first");
            a.caches().getCache(name).evict(1);
            b.caughtUp();
            assertThat(b.caches().getCache(name).get(1)).isNull();
        }
    }

    @Test
    void aKeyWithNoStableTextIsRefusedBeforeTheMethodRuns() {
        Map<Object, Class<?>> culprits = Map.of(
                new Object(),
                Object.class,
                new SimpleKey(1, PageRequest.of(0, 10)),
                PageRequest.class,
                List.of(new Wrapper(new Object())),
                Object.class,
                new AnyCase("x"),
                AnyCase.class);
        culprits.forEach((key, culprit) -> {
            assertThatThrownBy(() -> a.plans.anything(key, () -> "value"))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContainingAll(culprit.getName(), "key = ");
            assertThatThrownBy(() -> a.plans.evictAnything(key, () -> a.plans.write(id, "new")))
                    .isInstanceOf(IllegalArgumentException.class);
        });
        assertThat(database.nameOf(id)).isEqualTo("old");
    }
}
