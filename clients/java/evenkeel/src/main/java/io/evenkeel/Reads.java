package io.evenkeel;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Brings the replica up to the freshness that a caller asks for. */
final class Reads {
    /** How long a call waits for the loop to find another engine. */
    static final long WINDOW_NANOS = SECONDS.toNanos(10);
    /** Longer than an engine itself waits for the store. */
    static final Duration TIMEOUT = Duration.ofSeconds(15);

    private final Replica replica;
    private final Threads threads;
    private final AtomicBoolean isNudging = new AtomicBoolean();
    private final AtomicBoolean wantsNudge = new AtomicBoolean();

    Reads(Replica replica, Threads threads) {
        this.replica = replica;
        this.threads = threads;
    }

    Snapshot read(Freshness freshness) {
        View view = replica.view();
        switch (freshness.kind) {
            case ANY:
                return view.snapshot;
            case DEFAULT:
                return replica.inStep().snapshot;
            case AT_LEAST:
                Version version = requireNonNull(freshness.version);
                if (view.session.hasReached(version)) {
                    // The view is read again, since the version may have been published after the first look.
                    View present = replica.view();
                    if (present.session == view.session && present.isInStepAt(replica.now())) {
                        return present.snapshot;
                    }
                }
                return catchUp("Evenkeel-Min-Version", version.toString(), version);
            case MAX_AGE:
                // Up to its deadline a view reflects every commit older than the lease.
                Duration age = view.session.lease.plusNanos(replica.now() - view.deadline);
                if (age.compareTo(freshness.age) <= 0) {
                    return view.snapshot;
                }
                return catchUp("Cache-Control", "max-age=" + freshness.age.toSeconds(), null);
            case LATEST:
                return catchUp("Cache-Control", "no-cache", null);
        }
        throw new AssertionError(freshness);
    }

    /** Makes default reads as fresh as asked, or else fail until they are. Returns whether they are. */
    boolean readOwnWrite(Freshness freshness) {
        try {
            read(freshness);
            return true;
        } catch (EvenkeelException failure) {
            replica.doubt();
            nudge();
            return false;
        }
    }

    /** Has the loop sync at once, so that the engine hears of something that has ended. It does not wait. */
    void nudge() {
        wantsNudge.set(true);
        if (isNudging.compareAndSet(false, true)) {
            threads.run(this::sendNudge);
        }
    }

    /** The present session. If that has ended, the next, as long as it comes by {@code giveUp}. */
    Session session(long giveUp) {
        if (!replica.await(view -> !view.session.hasEnded(), giveUp - System.nanoTime())) {
            String cause = replica.error();
            throw replica.isClosed()
                    ? Replica.closed()
                    : new UnavailableException("this client has no engine" + (cause == null ? "" : " (" + cause + ")")
                            + "; it recovers by itself, so try again");
        }
        return replica.view().session;
    }

    /** Sends a request that is safe to repeat, to one engine after another while they fail. */
    Reply ask(Function<Session, Request> request, long giveUp) {
        replica.checkMayWait();
        Backoff backoff = new Backoff(10, 500);
        while (true) {
            Session session = session(giveUp);
            Reply reply = session.call(request.apply(session));
            if (!reply.isEngineGone() || System.nanoTime() - giveUp >= 0 || !backoff.pause()) {
                return reply;
            }
        }
    }

    private Snapshot catchUp(String header, String value, @Nullable Version version) {
        long giveUp = System.nanoTime() + WINDOW_NANOS;
        AtomicReference<Session> asked = new AtomicReference<>();
        do {
            Reply reply = ask(
                    session -> {
                        asked.set(session);
                        return session.request("POST", "/catch-up", TIMEOUT).header(header, value);
                    },
                    giveUp);
            long revision = reply.json().number("revision");
            Session session = requireNonNull(asked.get());
            Predicate<View> isCaughtUp = view ->
                    view.session == session && view.snapshot.revision() >= revision && view.isInStepAt(replica.now());
            replica.await(isCaughtUp.or(view -> session.hasEnded()), giveUp - System.nanoTime());
            View view = replica.view();
            if (isCaughtUp.test(view)) {
                if (version != null) {
                    session.reached(version);
                }
                return view.snapshot;
            }
        } while (System.nanoTime() - giveUp < 0);
        throw replica.stale();
    }

    /** One that is lost delays the news by a fifth of the lease at most. */
    private void sendNudge() {
        try {
            wantsNudge.set(false);
            Session session = replica.view().session;
            session.send(session.request("POST", "/catch-up", TIMEOUT));
        } finally {
            isNudging.set(false);
        }
        if (wantsNudge.get()) {
            nudge();
        }
    }
}
