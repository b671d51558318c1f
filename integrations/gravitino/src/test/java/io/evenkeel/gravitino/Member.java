package io.evenkeel.gravitino;

import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;

/** What one server has of Evenkeel, used as Gravitino's entity store uses it. */
final class Member {
    static final long ID = 7;
    static final Duration EXPIRY = Duration.ofHours(1);

    final Step step;
    final Entries entries;
    final AtomicLong clock = new AtomicLong();

    Member(Step step) {
        this.step = step;
        entries = new Entries(step, 1000, EXPIRY, clock::get);
    }

    Member caching() {
        Wait.until("the cache to be on", step::canTrustCache);
        step.catchUp();
        return this;
    }

    Object read(Name name, Supplier<?> database) {
        return entries.get(name).orElseGet(() -> {
            Object value = database.get();
            entries.put(name, value, name.relation.isEmpty() ? ID : null);
            return value;
        });
    }

    boolean keeps(Name name) {
        read(name, () -> "old");
        return entries.contains(name);
    }
}
