package io.evenkeel.gravitino;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/**
 * Keeps another cache, of things that are built from entities, as right as the entities are. Evicting a catalog closes it
 * under those who use it, so a product is evicted only once its entity differs.
 */
final class Products<K, P, E> {
    private final Cache<K, P> products;
    private final Function<K, Optional<E>> entities;
    private final Function<P, Optional<E>> claimedSource;

    /** The entity that each was last found right for. What a product says that it was built from may be a converted one. */
    private final Cache<P, E> sources = Caffeine.newBuilder().weakKeys().build();

    Products(Cache<K, P> products, Function<K, Optional<E>> entities, Function<P, Optional<E>> claimedSource) {
        this.products = products;
        this.entities = entities;
        this.claimedSource = claimedSource;
    }

    /** Whether there is a product, and it is known to be right for its entity. */
    boolean isCurrent(K key) {
        Optional<E> source = Optional.ofNullable(products.getIfPresent(key)).map(sources::getIfPresent);
        return source.isPresent() && source.equals(entities.apply(key));
    }

    @SuppressWarnings("ReferenceEquality") // The same cached entity is the usual case, and needs no comparing.
    P get(K key, Function<? super K, ? extends P> build) {
        while (true) {
            Optional<E> entity = entities.apply(key);
            AtomicBoolean wasBuiltNow = new AtomicBoolean();
            P product = requireNonNull(products.get(key, unused -> {
                wasBuiltNow.set(true);
                return build.apply(key);
            }));
            E source = sources.getIfPresent(product);
            if (source != null && source == entity.orElse(null)) {
                return product;
            }
            if (wasBuiltNow.get()
                    || (entity.isPresent()
                            && entity.equals(Optional.ofNullable(source).or(() -> claimedSource.apply(product))))) {
                entity.ifPresent(current -> sources.put(product, current));
                return product;
            }
            // Unless it was this thread's entity that was the older.
            if (entity.equals(entities.apply(key))) {
                products.asMap().remove(key, product);
            }
        }
    }
}
