package io.evenkeel;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** A cache's misses: who loads, who waits, and whether the result may be kept or shared. */
final class CacheLoads<K, V> {
    /** After this long a reader stops waiting for another's load, and makes its own. */
    private static final long SHARED_SECONDS = 30;

    private final Replica replica;
    private final CacheContents<K, V> contents;
    private final BulkLoader<K, V> loader;
    /** The replica's lock guards it. */
    private final Map<K, Flight> flights = new HashMap<>();

    private final LongAdder count = new LongAdder();
    private final AtomicBoolean hasWarned = new AtomicBoolean();

    CacheLoads(Replica replica, CacheContents<K, V> contents, BulkLoader<K, V> loader) {
        this.replica = replica;
        this.contents = contents;
        this.loader = loader;
    }

    long count() {
        return count.sum();
    }

    Map<K, V> load(List<K> keys) {
        Map<K, V> values = new HashMap<>();
        long arrived = replica.view().epoch;
        for (List<K> left = keys; !left.isEmpty(); ) {
            // Whoever holds the lock cannot wait for a load, which needs the lock to end.
            if (!replica.isInStep() || replica.isLockedByCaller()) {
                values.putAll(loadUnkept(left));
                break;
            }
            left = loadOrWait(left, arrived, values);
        }
        return values;
    }

    Map<K, V> loadUnkept(List<K> keys) {
        Map<K, Dependencies> loads = new LinkedHashMap<>();
        keys.forEach(key -> loads.put(key, new Load(replica)));
        return call(loads);
    }

    /** Returns the keys whose shared load was of no use. */
    private List<K> loadOrWait(List<K> keys, long arrived, Map<K, V> values) {
        Map<K, Flight> own = new LinkedHashMap<>();
        Map<K, Flight> others = new LinkedHashMap<>();
        replica.runLocked(() -> {
            long now = replica.now();
            for (K key : keys) {
                CacheContents.Kept<K, V> kept = contents.get(key, now);
                Flight flight = flights.get(key);
                if (kept != null) {
                    put(values, key, kept.value);
                } else if (flight != null && flight.mayBeJoined()) {
                    others.put(key, flight);
                } else {
                    own.put(key, new Flight(now));
                }
            }
            flights.putAll(own);
        });
        // Its own loads come first, so that two bulk readers never wait for each other.
        if (!own.isEmpty()) {
            values.putAll(lead(own));
        }
        List<K> again = new ArrayList<>();
        others.forEach((key, flight) -> {
            if (flight.awaitFor(arrived)) {
                put(values, key, flight.value);
            } else {
                again.add(key);
            }
        });
        return again;
    }

    private Map<K, V> lead(Map<K, Flight> own) {
        try {
            Map<K, Dependencies> loads = new LinkedHashMap<>();
            own.forEach((key, flight) -> loads.put(key, flight.load));
            Map<K, V> loaded = call(loads);
            replica.runLocked(() -> own.forEach((key, flight) -> land(key, flight, loaded.get(key))));
            return loaded;
        } catch (RuntimeException failure) {
            // An interrupt is this reader's own affair, so the others load again.
            if (!Thread.currentThread().isInterrupted()) {
                own.values().forEach(flight -> flight.failure = failure);
            }
            throw failure;
        } finally {
            replica.runLocked(() -> own.forEach(flights::remove));
            own.values().forEach(flight -> flight.ended.countDown());
        }
    }

    private void land(K key, Flight flight, @Nullable V value) {
        flight.value = value;
        flight.isLoaded = true;
        flight.isCurrent = flight.load.isDeclared() && !flight.load.isOvertaken();
        if (flight.isCurrent) {
            contents.put(new CacheContents.Kept<>(key, value, flight.load.targets(), flight.began));
        } else if (!flight.load.isDeclared() && !hasWarned.getAndSet(true)) {
            Log.CLIENT.warn(
                    "a cache's loader named no dependencies, so its value is not kept; call key(), prefix() or none()");
        }
    }

    private Map<K, V> call(Map<K, Dependencies> keys) {
        count.add(keys.size());
        try {
            return requireNonNull(loader.load(Collections.unmodifiableMap(keys)), "the bulk loader gave null");
        } catch (RuntimeException failure) {
            throw failure;
        } catch (Exception failure) {
            if (failure instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            throw new UnavailableException(
                    "a cache's loader failed (" + failure.getClass().getName() + "); see the cause", failure);
        }
    }

    private void put(Map<K, V> values, K key, @Nullable V value) {
        if (value != null) {
            values.put(key, value);
        }
    }

    /** One key's load. Its outcome is written before {@link #ended} opens. */
    private final class Flight {
        final Load load = new Load(replica);
        final Thread leader = Thread.currentThread();
        final CountDownLatch ended = new CountDownLatch(1);
        final long began;
        volatile boolean isGivenUp;
        boolean isLoaded;
        boolean isCurrent;

        @Nullable
        V value;

        @Nullable
        RuntimeException failure;

        Flight(long began) {
            this.began = began;
        }

        boolean mayBeJoined() {
            if (leader == Thread.currentThread()) {
                throw new InvalidException(
                        "a loader asked its own cache for a key that it is loading; break the cycle");
            }
            return !isGivenUp && !load.isOvertaken();
        }

        /**
         * Returns whether the value will do for a reader who arrived in that epoch. A loader may name a dependency after
         * the reader has joined, so only the end shows whether the load had been overtaken by then.
         */
        boolean awaitFor(long arrived) {
            try {
                if (!ended.await(SHARED_SECONDS, SECONDS)) {
                    isGivenUp = true;
                    return false;
                }
            } catch (InterruptedException interrupted) {
                throw Threads.interrupted();
            }
            if (failure != null && arrived <= load.epoch) {
                throw failure;
            }
            return isLoaded && (isCurrent || arrived <= load.epoch);
        }
    }
}
