package io.evenkeel.gravitino;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.gravitino.Config;
import org.apache.gravitino.Configs;
import org.apache.gravitino.Entity;
import org.apache.gravitino.Entity.EntityType;
import org.apache.gravitino.HasIdentifier;
import org.apache.gravitino.NameIdentifier;
import org.apache.gravitino.SupportsRelationOperations;
import org.apache.gravitino.cache.EntityCache;
import org.apache.gravitino.cache.EntityCacheKey;
import org.jspecify.annotations.Nullable;

/** The class to name in {@code gravitino.cache.implementation}. */
public final class EvenkeelEntityCache implements EntityCache {
    private static final String FILTERS = "gravitino.server.webserver.customFilters";
    /** With its weigher on, the stock cache holds about 120,000 tables, and the authorizer's 100,000 ids. */
    private static final int AS_MANY_AS_BY_WEIGHT = 200_000;

    /** Jetty makes the filter by its name, and it finds the cache here. */
    static volatile @Nullable EvenkeelEntityCache started;

    final Step step;
    final Entries entries;

    /** Gravitino takes its cache's lock around a read, except for a batch. */
    private final ThreadLocal<Boolean> isReading = ThreadLocal.withInitial(() -> false);

    public EvenkeelEntityCache(Config config) {
        String release = org.apache.gravitino.Version.getCurrentVersion().version;
        if (!release.startsWith("1.3.")) {
            throw new IllegalStateException(
                    "This jar is for Gravitino 1.3, and this is " + release + "; use the default cache");
        }
        step = new Step(
                config.get(Configs.ENTITY_RELATIONAL_JDBC_BACKEND_URL),
                config.get(Configs.ENTITY_RELATIONAL_JDBC_BACKEND_USER),
                config.get(Configs.ENTITY_RELATIONAL_JDBC_BACKEND_PASSWORD),
                config.getAllConfig());
        entries = new Entries(
                step,
                Math.max(
                        config.get(Configs.CACHE_MAX_ENTRIES),
                        config.get(Configs.CACHE_WEIGHER_ENABLED) ? AS_MANY_AS_BY_WEIGHT : 0),
                Duration.ofMillis(config.get(Configs.CACHE_EXPIRATION_TIME)),
                System::nanoTime);
        // The web server reads its settings later.
        String filters = config.getRawString(FILTERS, "");
        config.loadFromMap(
                Map.of(FILTERS, (filters.isBlank() ? "" : filters + ",") + EvenkeelFilter.class.getName()),
                key -> true);
        started = this;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <E extends Entity & HasIdentifier> Optional<E> getIfPresent(NameIdentifier ident, EntityType type) {
        return (Optional<E>) (Optional<?>) entries.get(name(ident, type));
    }

    @Override
    @SuppressWarnings("unchecked")
    public <E extends Entity & HasIdentifier> Optional<List<E>> getIfPresent(
            SupportsRelationOperations.Type relation, NameIdentifier ident, EntityType type) {
        return entries.get(name(ident, type).related(relation.name())).map(list -> new ArrayList<>((List<E>) list));
    }

    @Override
    public boolean contains(NameIdentifier ident, EntityType type) {
        return entries.contains(name(ident, type));
    }

    @Override
    public boolean contains(NameIdentifier ident, EntityType type, SupportsRelationOperations.Type relation) {
        return entries.contains(name(ident, type).related(relation.name()));
    }

    @Override
    public <E extends Entity & HasIdentifier> void put(E entity) {
        entries.offer(
                name(entity.nameIdentifier(), entity.type()),
                entity,
                entity.type() == EntityType.MODEL_VERSION ? null : entity.id(),
                isReading.get());
    }

    @Override
    public <E extends Entity & HasIdentifier> void put(
            NameIdentifier ident, EntityType type, SupportsRelationOperations.Type relation, List<E> entities) {
        // A batch reads only the owners who are users, and puts an empty list for what a group owns.
        if (relation != SupportsRelationOperations.Type.OWNER_REL || !entities.isEmpty()) {
            entries.put(name(ident, type).related(relation.name()), List.copyOf(entities), null);
        }
    }

    // Gravitino calls these four after a write. The write's triggers know better what it has changed.

    @Override
    public boolean invalidate(NameIdentifier ident, EntityType type) {
        step.catchUp();
        return true;
    }

    @Override
    public boolean invalidate(NameIdentifier ident, EntityType type, SupportsRelationOperations.Type relation) {
        return invalidate(ident, type);
    }

    @Override
    public boolean invalidateRelationEntry(
            NameIdentifier ident, EntityType type, SupportsRelationOperations.Type relation) {
        return invalidate(ident, type);
    }

    @Override
    public <E extends Entity & HasIdentifier> void invalidateOnKeyChange(E entity) {
        step.catchUp();
    }

    @Override
    public void clear() {
        entries.clear();
    }

    @Override
    public long size() {
        return entries.size();
    }

    @Override
    public <E extends Exception> void withCacheLock(EntityCacheKey key, ThrowingRunnable<E> action) throws E {
        withMultipleKeyCacheLock(List.of(), () -> {
            action.run();
            return key;
        });
    }

    @Override
    public <T, E extends Exception> T withCacheLock(EntityCacheKey key, ThrowingSupplier<T, E> action) throws E {
        return withMultipleKeyCacheLock(List.of(), action);
    }

    /** No lock is needed, since a put that has been overtaken is not kept. */
    @Override
    public <T, E extends Exception> T withMultipleKeyCacheLock(List<EntityCacheKey> keys, ThrowingSupplier<T, E> action)
            throws E {
        boolean wasReading = isReading.get();
        isReading.set(true);
        try {
            return action.get();
        } finally {
            isReading.set(wasReading);
        }
    }

    private static Name name(NameIdentifier ident, EntityType type) {
        String[] levels = ident.namespace().levels();
        String[] path = Arrays.copyOf(levels, levels.length + 1);
        path[levels.length] = ident.name();
        return Name.of(type.name(), path);
    }
}
