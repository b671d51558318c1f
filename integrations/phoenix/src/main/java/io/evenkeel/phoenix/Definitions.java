package io.evenkeel.phoenix;

import static java.util.stream.Collectors.toSet;

import io.evenkeel.Change;
import io.evenkeel.Evenkeel;
import io.evenkeel.Listener;
import io.evenkeel.Load;
import io.evenkeel.Snapshot;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.phoenix.parse.PFunction;
import org.apache.phoenix.query.ConnectionQueryServices;
import org.apache.phoenix.schema.PMetaData;
import org.apache.phoenix.schema.PTable;
import org.apache.phoenix.schema.PTableKey;
import org.apache.phoenix.schema.PTableRef;
import org.apache.phoenix.schema.PTableType;
import org.apache.phoenix.schema.TableNotFoundException;
import org.apache.phoenix.thirdparty.com.google.common.collect.MapMaker;

/**
 * Knows which entries of Phoenix's cache can be trusted, and evicts them when they change. An entry is trusted only if it
 * came whole from the server, with no change meanwhile. So one that Phoenix patched, or that the plain driver put there,
 * is asked for again.
 */
final class Definitions implements Listener {
    private final Evenkeel client;

    /** By the entry's identity, and for as long as Phoenix keeps it. */
    private final Map<PTableRef, Origin> trusted = new MapMaker().weakKeys().makeMap();

    Definitions(Evenkeel client) {
        this.client = client;
    }

    boolean isTrusted(PTableRef entry) {
        return trusted.containsKey(entry) && client.isInStep();
    }

    /** Caches a definition and its indexes, unless they have changed since {@code load} began. */
    boolean fill(ConnectionQueryServices services, PTable table, long resolvedTime, Load load) {
        PMetaData cache = services.getMetaDataCache();
        Optional<Set<String>> sources = sources(cache, table);
        if (sources.isEmpty()) {
            return false;
        }
        sources.get().forEach(load::key);
        return load.ifCurrent(() -> {
            // Phoenix would keep an entry that it has patched with a later timestamp.
            if (entry(cache, table.getKey())
                    .filter(old -> old.getTable().getTimeStamp() > table.getTimeStamp())
                    .isPresent()) {
                remove(cache, Set.of(table.getKey()));
            }
            try {
                services.addTable(table, resolvedTime);
            } catch (SQLException failure) {
                throw new IllegalStateException(failure);
            }
            trust(cache, table, sources.get());
            table.getIndexes().forEach(index -> trust(cache, index, sources.get()));
        });
    }

    /** Runs {@code renew}, which puts the same definition into a new entry, and keeps the trust in it. */
    void keepTrust(PMetaData cache, PTable table, Work<?> renew) throws SQLException {
        Load load = client.beginLoad();
        Optional<Origin> origin = entry(cache, table.getKey())
                .filter(old -> old.getTable() == table)
                .map(trusted::get);
        renew.run();
        origin.ifPresent(old -> {
            old.sources.forEach(load::key);
            load.ifCurrent(() -> trust(cache, table, old.sources));
        });
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {
        Set<String> keys = changes.stream()
                .map(Change::key)
                .filter(key -> key.startsWith(Keys.ALL))
                .collect(toSet());
        if (changes.stream().anyMatch(change -> change.isPrefix() && change.affectsPrefix(Keys.ALL))) {
            onReset(next);
        } else if (!keys.isEmpty()) {
            evict(origin -> origin.sources.stream().anyMatch(keys::contains));
        }
    }

    @Override
    public void onReset(Snapshot next) {
        evict(origin -> true);
    }

    static Optional<PTableRef> entry(PMetaData cache, PTableKey key) {
        try {
            return Optional.of(cache.getTableRef(key));
        } catch (TableNotFoundException absent) {
            return Optional.empty();
        }
    }

    /** The keys of all that a definition is built from. Empty if it inherits from a parent that is not trusted. */
    private Optional<Set<String>> sources(PMetaData cache, PTable table) {
        Set<String> sources = new HashSet<>(Set.of(Keys.of(table)));
        table.getIndexes().forEach(index -> sources.add(Keys.of(index)));
        Optional<String> parent = Catalog.parentName(table);
        if (parent.isPresent() && table.getType() == PTableType.INDEX && table.getViewIndexId() == null) {
            sources.add(Keys.of(table.getTenantId(), parent.get()));
        } else if (parent.isPresent()) {
            Optional<Origin> inherited = entry(cache, new PTableKey(table.getTenantId(), parent.get()))
                    .or(() -> entry(cache, new PTableKey(null, parent.get())))
                    .map(trusted::get);
            if (inherited.isEmpty()) {
                return Optional.empty();
            }
            sources.addAll(inherited.get().sources);
        }
        return Optional.of(sources);
    }

    private void trust(PMetaData cache, PTable table, Set<String> sources) {
        entry(cache, table.getKey())
                .filter(entry -> entry.getTable() == table)
                .ifPresent(entry -> trusted.put(entry, new Origin(cache, table.getKey(), sources)));
    }

    private void evict(Predicate<Origin> isAffected) {
        Map<PMetaData, Set<PTableKey>> evicted = new HashMap<>();
        trusted.forEach((entry, origin) -> {
            if (isAffected.test(origin)) {
                trusted.remove(entry);
                evicted.computeIfAbsent(origin.cache, unused -> new HashSet<>()).add(origin.key);
            }
        });
        evicted.forEach(Definitions::remove);
    }

    /** Not by {@code removeTable}, which for an index caches its parent again without it. */
    private static void remove(PMetaData cache, Set<PTableKey> keys) {
        cache.pruneTables(new PMetaData.Pruner() {
            @Override
            public boolean prune(PTable table) {
                return keys.contains(table.getKey());
            }

            @Override
            public boolean prune(PFunction function) {
                return false;
            }
        });
    }

    private static final class Origin {
        final PMetaData cache;
        final PTableKey key;
        final Set<String> sources;

        Origin(PMetaData cache, PTableKey key, Set<String> sources) {
            this.cache = cache;
            this.key = key;
            this.sources = sources;
        }
    }
}
