package io.evenkeel.gravitino;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import io.evenkeel.Load;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The cache. Gravitino looks, reads the database, and puts, all on one thread and not always under a lock. So a load begins
 * at the miss, and its put is kept only if nothing that it is built from has changed since.
 */
final class Entries {
    /** Some misses are never followed by a put. */
    private static final int MOST_OPEN_LOADS = 100_000;

    /** A batch reads a table without its columns. */
    private static final Set<String> PARTIAL_IN_BATCHES = Set.of("TABLE");

    private final Step step;
    private final Seals seals = new Seals();
    private final Cache<Object, Kept> kept;
    private final ThreadLocal<Map<Name, Load>> loads = ThreadLocal.withInitial(HashMap::new);

    /** @param expiry counts from the put, so that a hot entry expires too. Zero is never */
    Entries(Step step, long maximumSize, Duration expiry, LongSupplier clock) {
        this.step = step;
        Caffeine<Object, Object> builder =
                Caffeine.newBuilder().maximumSize(maximumSize).ticker(clock::getAsLong);
        kept = (expiry.isZero() ? builder : builder.expireAfterWrite(expiry)).build();
        step.client.listen(seals);
    }

    /** The value, or else nothing and the beginning of a load. */
    Optional<Object> get(Name name) {
        Kept hit = hit(name);
        if (hit != null) {
            return Optional.of(hit.value);
        }
        if (loads.get().size() >= MOST_OPEN_LOADS) {
            endLoads();
        }
        // If one is open, a part of its value may have been read already.
        loads.get().computeIfAbsent(name, unused -> step.client.beginLoad());
        return Optional.empty();
    }

    boolean contains(Name name) {
        return hit(name) != null;
    }

    /**
     * Takes an entity that Gravitino has just read, alone or in a batch, or has just written.
     *
     * @param wasReadAlone as only the binding can tell
     */
    void offer(Name name, Object entity, @Nullable Long id, boolean wasReadAlone) {
        if (name.kind.equals("ROLE") || (!wasReadAlone && !loads.get().containsKey(name))) {
            // The authorizer reads a role when the database says that it has changed, and keeps what it makes of it. So
            // a role is never cached, and the objects that it names must be as new as it is.
            loads.get().remove(name);
            step.catchUp();
        } else if (wasReadAlone || !PARTIAL_IN_BATCHES.contains(name.kind)) {
            put(name, entity, id);
        }
    }

    /** Ends this thread's load of {@code name}, and keeps the value if it can be trusted. */
    void put(Name name, Object value, @Nullable Long id) {
        Load load = loads.get().remove(name);
        if (load != null) {
            // If a cached entity's id is out of date, the touch that says so is still to come, and voids this entry
            // too.
            Function<Name, Optional<Long>> ids = entity -> entity.equals(name)
                    ? Optional.ofNullable(id)
                    : Optional.ofNullable(hit(entity)).map(hit -> hit.id);
            keep(name, value, id, load, Sources.of(name, ids));
        }
    }

    /** Who owns an object, as the authorizer asks it. */
    Object owner(long objectId, Supplier<?> loader) {
        Kept hit = hit(objectId);
        if (hit != null) {
            return hit.value;
        }
        Load load = step.client.beginLoad();
        Object owner = loader.get();
        keep(objectId, owner, null, load, Sources.ofOwner(objectId));
        return owner;
    }

    /** Forgets this thread's open loads. */
    void endLoads() {
        loads.remove();
    }

    void clear() {
        kept.invalidateAll();
    }

    long size() {
        return kept.asMap().values().stream().filter(Kept::isIntact).count();
    }

    private @Nullable Kept hit(Object key) {
        // In this order: an entry that is intact afterwards has survived every change that had been heard.
        Kept entry = step.canTrustCache() ? kept.getIfPresent(key) : null;
        return entry != null && entry.isIntact() ? entry : null;
    }

    private void keep(Object key, Object value, @Nullable Long id, Load load, Sources sources) {
        if (step.canTrustCache()) {
            sources.keys.forEach(load::key);
            sources.prefixes.forEach(load::prefix);
            load.ifCurrent(() -> kept.put(key, new Kept(value, id, seals.on(sources))));
        }
    }

    private static final class Kept {
        final Object value;
        final @Nullable Long id;
        private final List<Seals.Seal> seals;

        Kept(Object value, @Nullable Long id, List<Seals.Seal> seals) {
            this.value = value;
            this.id = id;
            this.seals = seals;
        }

        boolean isIntact() {
            for (Seals.Seal seal : seals) {
                if (seal.isBroken) {
                    return false;
                }
            }
            return true;
        }
    }
}
