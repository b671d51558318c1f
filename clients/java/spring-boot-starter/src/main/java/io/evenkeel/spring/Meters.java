package io.evenkeel.spring;

import io.evenkeel.Evenkeel;
import io.evenkeel.Status;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.binder.cache.CacheMeterBinder;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** The client's meters, and Micrometer's usual ones for each cache, whenever that is made. */
final class Meters implements MeterBinder {
    private final Evenkeel keel;
    private final @Nullable EvenkeelCacheManager manager;

    Meters(Evenkeel keel, @Nullable EvenkeelCacheManager manager) {
        this.keel = keel;
        this.manager = manager;
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        Gauge.builder("evenkeel.in.step", keel, client -> client.isInStep() ? 1 : 0)
                .description("1 while caches are served, and 0 while every read goes to its method")
                .register(registry);
        count(registry, "evenkeel.changes", "Changes that have been heard", Status::changes);
        count(registry, "evenkeel.resets", "Times that everything was dropped", Status::resets);
        count(registry, "evenkeel.lapses", "Times that the client came back from being out of step", Status::lapses);
        count(registry, "evenkeel.engine.starts", "Child engines that have been started", Status::engineStarts);
        if (manager != null) {
            Gauge.builder("evenkeel.unsent.caches", manager.evictor, Evictor::unsentCaches)
                    .description("Caches with evictions that the store has yet to take")
                    .register(registry);
            manager.observe(cache -> new OfCache(cache).bindTo(registry));
        }
    }

    private void count(MeterRegistry registry, String name, String description, ToLongFunction<Status> count) {
        FunctionCounter.builder(name, keel, client -> (double) count.applyAsLong(client.status()))
                .description(description)
                .register(registry);
    }

    private static final class OfCache extends CacheMeterBinder<Shelf> {
        private final Shelf shelf;

        /** It has the tags that Boot gives, since some registries refuse one name with two sets of them. */
        OfCache(EvenkeelCache cache) {
            super(cache.shelf, cache.getName(), Tags.of("cache.manager", "cacheManager", "name", cache.getName()));
            shelf = cache.shelf;
        }

        @Override
        protected Long size() {
            return shelf.values.estimatedSize();
        }

        @Override
        protected long hitCount() {
            return shelf.hits.sum();
        }

        @Override
        protected Long missCount() {
            return shelf.misses.sum();
        }

        @Override
        protected Long evictionCount() {
            return shelf.displaced.sum();
        }

        @Override
        protected long putCount() {
            return shelf.puts.sum();
        }

        @Override
        protected void bindImplementationSpecificMetrics(MeterRegistry registry) {
            FunctionCounter.builder("cache.invalidations", shelf, counted -> counted.invalidated.doubleValue())
                    .tags(getTagsWithCacheName())
                    .description("Values that were dropped because their source changed")
                    .register(registry);
        }
    }
}
