package io.evenkeel.spring;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One cache's loads for {@code sync = true}: readers who miss together share one, unless a change came in between. */
final class SharedLoads {
    /** After this long a load is no longer waited for. */
    private static final long PATIENCE_NANOS = SECONDS.toNanos(30);

    /** @param leader the thread that it blocks, if it blocks one */
    private record Flight(Miss miss, @Nullable Thread leader, long began, CompletableFuture<Kept> result) {
        Flight(Miss miss, @Nullable Thread leader) {
            this(miss, leader, System.nanoTime(), new CompletableFuture<>());
        }

        long patience() {
            return PATIENCE_NANOS - (System.nanoTime() - began);
        }

        boolean serves(Miss other) {
            return !Thread.currentThread().equals(leader)
                    && patience() > 0
                    && Objects.deepEquals(miss.fill().key(), other.fill().key())
                    && miss.mayBeShared();
        }
    }

    private final Map<String, Flight> flights = new ConcurrentHashMap<>();

    @Nullable
    Object load(Miss miss, Callable<?> loader) throws Exception {
        Flight own = new Flight(miss, Thread.currentThread());
        Flight shared = joinOrLead(own);
        if (shared != null) {
            try {
                return shared.result().get(shared.patience(), NANOSECONDS).value();
            } catch (ExecutionException | TimeoutException othersFailure) {
                // It may have been that caller's own affair, such as an interrupt, so this one tries for itself.
            }
        }
        try {
            Kept landed = landedSince(miss);
            Object value = landed != null ? landed.value() : loader.call();
            land(own, value, null);
            return value;
        } catch (Throwable failure) {
            land(own, null, failure);
            throw failure;
        }
    }

    /** Each caller gets a future of its own, so that cancelling it harms no other. */
    @SuppressWarnings("FutureReturnValueIgnored")
    CompletableFuture<?> loadAsync(Miss miss, Supplier<? extends CompletableFuture<?>> loader) {
        Flight own = new Flight(miss, null);
        Flight shared = joinOrLead(own);
        if (shared != null) {
            return shared.result().thenApply(Kept::value);
        }
        try {
            Kept landed = landedSince(miss);
            CompletableFuture<?> loading =
                    landed != null ? CompletableFuture.completedFuture(landed.value()) : loader.get();
            loading.whenComplete((value, failure) -> land(own, value, failure));
        } catch (Throwable failure) {
            land(own, null, failure);
            throw failure;
        }
        return own.result().thenApply(Kept::value);
    }

    /** Returns the flight to wait for, if there is one. A transaction that may write neither lends nor borrows. */
    private @Nullable Flight joinOrLead(Flight own) {
        String key = own.miss().fill().storeKey();
        while (own.miss().holder() == null) {
            Flight other = flights.putIfAbsent(key, own);
            if (other == null || other.serves(own.miss())) {
                return other;
            }
            if (flights.replace(key, other, own)) {
                break;
            }
        }
        return null;
    }

    /** Another load may have ended between the miss and now. */
    private static @Nullable Kept landedSince(Miss miss) {
        Fill fill = miss.fill();
        Kept kept = miss.holder() == null ? miss.contents().get(fill.shelf(), fill.storeKey()) : null;
        return kept != null && kept.isFor(fill.key()) ? kept : null;
    }

    private void land(Flight flight, @Nullable Object value, @Nullable Throwable failure) {
        Fill fill = flight.miss().fill();
        if (failure == null) {
            flight.miss().fillWith(value);
        }
        flights.remove(fill.storeKey(), flight);
        if (failure == null) {
            flight.result().complete(new Kept(fill.key(), value));
        } else {
            flight.result().completeExceptionally(failure);
        }
    }
}
