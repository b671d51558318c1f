package io.evenkeel.gravitino;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

/** An entity is a list with one text, and what is built from it is a builder with that text. */
class ProductsTest {
    private final AtomicReference<String> stored = new AtomicReference<>("old");
    private final Products<String, StringBuilder, List<String>> products = new Products<>(
            Caffeine.newBuilder().build(),
            key -> Optional.ofNullable(stored.get()).map(List::of),
            product -> Optional.of(List.of("converted")));

    @Test
    void aProductIsBuiltAgainOnlyWhenItsEntityDiffers() {
        StringBuilder first = get();
        assertThat(get()).isSameAs(first);
        stored.set("new");
        assertThat(products.isCurrent("it")).isFalse();
        assertThat(get()).hasToString("new");
        assertThat(products.isCurrent("it")).isTrue();
    }

    @Test
    void oneThatWasOvertakenWhileItWasBuiltIsNotServedAgain() {
        products.get("it", key -> new StringBuilder(stored.getAndSet("new")));
        assertThat(get()).hasToString("new");
    }

    @Test
    void oneWhoseEntityIsGoneFailsAsAMissDoes() {
        get();
        stored.set(null);
        assertThatThrownBy(this::get).hasMessage("no such entity");
    }

    private StringBuilder get() {
        return products.get("it", key -> new StringBuilder(requireNonNull(stored.get(), "no such entity")));
    }
}
