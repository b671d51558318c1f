package io.evenkeel.spring;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Intent;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** Takes to the store the evictions that no transaction on its database carries. */
final class Evictor implements AutoCloseable {
    /** Past this many keys of one cache, the whole of it is evicted. It is also the most that a commit takes. */
    static final int MOST_TOUCHES = 1000;
    /** Each intent costs two commits. */
    private static final int MOST_INTENTS = 16;

    private static final Log LOG = LogFactory.getLog(Evictor.class);

    private final Evenkeel keel;
    private final Contents contents;
    /** The caches whose evictions the store has not taken, each with a token for the last failure. */
    private final Map<Eviction, Object> unsent = new ConcurrentHashMap<>();

    private final ScheduledExecutorService resender;

    @SuppressWarnings("FutureReturnValueIgnored")
    Evictor(Evenkeel keel, Contents contents) {
        this.keel = keel;
        this.contents = contents;
        CustomizableThreadFactory threads = new CustomizableThreadFactory("evenkeel-evictions-");
        threads.setDaemon(true);
        resender = Executors.newSingleThreadScheduledExecutor(threads);
        resender.scheduleWithFixedDelay(this::resend, 1, 1, SECONDS);
    }

    /** Stores intents, so that these evictions happen even if this process dies after its write. */
    Map<Eviction, Intent> promise(Collection<Eviction> evictions) {
        Map<Eviction, Intent> intents = new HashMap<>();
        try {
            for (Eviction each : Evictions.folded(evictions, MOST_INTENTS)) {
                String key = each.key();
                intents.put(each, key == null ? keel.intentPrefix(each.prefix()) : keel.intent(key));
            }
            return intents;
        } catch (RuntimeException failure) {
            intents.values().forEach(Intent::close);
            throw failure;
        }
    }

    /** Evicts here and everywhere. If that fails, it goes on trying in the background. */
    void send(Set<Eviction> evictions, Map<Eviction, Intent> intents) {
        if (evictions.isEmpty()) {
            return;
        }
        contents.drop(evictions);
        try {
            intents.values().forEach(Intent::finish);
            // Intents end one by one, and in between a value may be built from another that is yet to go.
            if (evictions.size() > 1 || !intents.keySet().equals(evictions)) {
                commit(evictions);
            }
        } catch (EvenkeelException failure) {
            intents.values().forEach(Intent::close);
            evictions.forEach(eviction -> unsent.put(Eviction.whole(eviction.prefix()), new Object()));
            throw failure;
        }
    }

    /** As {@link #send}, for a write that has happened, and whose caller must not be told otherwise. */
    void sendAfterWrite(Set<Eviction> evictions, Map<Eviction, Intent> intents) {
        try {
            send(evictions, intents);
        } catch (EvenkeelException failure) {
            LOG.warn("an eviction has not reached the other instances, and is sent again until it does ("
                    + failure.getMessage() + ")");
        }
    }

    /** Evicts here what a transaction has touched, and has the engine pass that on without waiting for its poll. */
    void followCommit(Set<Eviction> evictions) {
        if (!evictions.isEmpty()) {
            contents.drop(evictions);
            keel.catchUp();
        }
    }

    int unsentCaches() {
        return unsent.size();
    }

    @Override
    public void close() {
        resender.shutdownNow();
        resend();
        if (!unsent.isEmpty()) {
            LOG.error("this instance stops with evictions that the store never took; touch the prefixes "
                    + unsent.keySet().stream().map(Eviction::prefix).toList() + " when it is back");
        }
    }

    private void resend() {
        Map<Eviction, Object> due = Map.copyOf(unsent);
        try {
            commit(due.keySet());
            due.forEach(unsent::remove);
        } catch (EvenkeelException failure) {
            LOG.debug("evictions are still unsent", failure);
        }
    }

    private void commit(Set<Eviction> evictions) {
        List<Eviction> all = List.copyOf(Evictions.folded(evictions, MOST_TOUCHES));
        for (int from = 0; from < all.size(); from += MOST_TOUCHES) {
            Commit commit = Commit.create();
            for (Eviction each : all.subList(from, Math.min(all.size(), from + MOST_TOUCHES))) {
                String key = each.key();
                commit = key == null ? commit.touchPrefix(each.prefix()) : commit.touch(key);
            }
            keel.commit(commit);
        }
    }
}
