package io.evenkeel.gravitino;

import com.github.benmanes.caffeine.cache.Caffeine;
import io.evenkeel.Change;
import io.evenkeel.Listener;
import io.evenkeel.Snapshot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * One seal for each key and prefix that some entry depends on. A change breaks it, which voids all those entries at once,
 * however many there are. Its methods run under the client's lock.
 */
final class Seals implements Listener {
    /** A seal that no entry holds is forgotten. */
    private final Map<String, Seal> byKey = Caffeine.newBuilder()
            .weakValues()
            .executor(Runnable::run)
            .<String, Seal>build()
            .asMap();

    /** There are a few for each kind of entity. */
    private final Map<String, Seal> byPrefix = new HashMap<>();

    List<Seal> on(Sources sources) {
        List<Seal> seals = new ArrayList<>();
        sources.keys.forEach(key -> seals.add(byKey.computeIfAbsent(key, unused -> new Seal())));
        sources.prefixes.forEach(prefix -> seals.add(byPrefix.computeIfAbsent(prefix, unused -> new Seal())));
        return List.copyOf(seals);
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {
        for (Change change : changes) {
            breakWhere(byPrefix, change::affectsPrefix);
            if (change.isPrefix()) {
                breakWhere(byKey, change::affects);
            } else {
                Optional.ofNullable(byKey.remove(change.key())).ifPresent(seal -> seal.isBroken = true);
            }
        }
    }

    @Override
    public void onReset(Snapshot next) {
        breakWhere(byPrefix, prefix -> true);
        breakWhere(byKey, key -> true);
    }

    private static void breakWhere(Map<String, Seal> seals, Predicate<String> isAffected) {
        for (Iterator<Map.Entry<String, Seal>> all = seals.entrySet().iterator(); all.hasNext(); ) {
            Map.Entry<String, Seal> seal = all.next();
            if (isAffected.test(seal.getKey())) {
                seal.getValue().isBroken = true;
                all.remove();
            }
        }
    }

    static final class Seal {
        volatile boolean isBroken;
    }
}
