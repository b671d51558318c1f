package io.evenkeel.hugegraph;

import com.google.common.collect.Iterables;
import io.evenkeel.Commit;
import io.evenkeel.ConflictException;
import io.evenkeel.Entry;
import io.evenkeel.Evenkeel;
import io.evenkeel.Freshness;
import io.evenkeel.Snapshot;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.type.HugeType;

/**
 * Makes the notices say what the stored schema does. That takes in a schema which is older than the plugin, and the
 * changes of servers that lack it, of writers that died before their notice, and of puts that landed late.
 */
final class Comparison {
    private static final int MOST_IN_A_COMMIT = 500;

    private final Evenkeel client;
    private final Notices notices;
    private final Meters meters;

    Comparison(Evenkeel client, Notices notices, Meters meters) {
        this.client = client;
        this.notices = notices;
        this.meters = meters;
    }

    void compareAll(StoredSchema stored) {
        notices.resolveDoubtsBy(() -> {
            Snapshot before = client.read(Freshness.latest());
            Notice.TYPES.forEach(type -> mend(before, type, stored.readAllFresh(type)));
        });
        meters.comparisons.inc();
    }

    /** @param before taken before {@code elements} were read, so that a notice which is newer than they are is left alone */
    void mend(Snapshot before, HugeType type, List<SchemaElement> elements) {
        Map<String, String> wanted = new HashMap<>();
        elements.forEach(element -> wanted.put(notices.keys.notice(element), Notice.textOf(element)));
        Set<String> wrong = new HashSet<>(wanted.keySet());
        for (Entry entry : before.list(notices.keys.notices(type))) {
            if (entry.string().equals(wanted.get(entry.key()))) {
                wrong.remove(entry.key());
            } else {
                wrong.add(entry.key());
            }
        }
        Iterables.partition(wrong, MOST_IN_A_COMMIT).forEach(keys -> correct(new HashSet<>(keys), before, wanted));
    }

    private void correct(Set<String> keys, Snapshot before, Map<String, String> wanted) {
        while (!keys.isEmpty()) {
            Commit commit = Commit.create();
            for (String key : keys) {
                before.entry(key)
                        .ifPresentOrElse(seen -> commit.ifVersion(key, seen.version()), () -> commit.ifAbsent(key));
                Optional.ofNullable(wanted.get(key))
                        .ifPresentOrElse(text -> commit.put(key, text), () -> commit.delete(key));
            }
            try {
                client.commit(commit);
                meters.noticesMended.inc(keys.size());
                return;
            } catch (ConflictException conflict) {
                Snapshot now = client.read(Freshness.latest());
                keys.removeIf(key -> !now.entry(key)
                        .map(Entry::version)
                        .equals(before.entry(key).map(Entry::version)));
            }
        }
    }
}
