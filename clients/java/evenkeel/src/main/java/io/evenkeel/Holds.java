package io.evenkeel;

import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Claims and intents, which the engine holds for the session under their numbers. */
final class Holds {
    private final Replica replica;
    private final Reads reads;
    private final Writes writes;
    private final Threads threads;
    private final Set<Claim> claims = ConcurrentHashMap.newKeySet();
    private final Set<Intent> intents = ConcurrentHashMap.newKeySet();

    Holds(Replica replica, Reads reads, Writes writes, Threads threads) {
        this.replica = replica;
        this.reads = reads;
        this.writes = writes;
        this.threads = threads;
    }

    Optional<Claim> claim(String name) {
        return take(new Json().with("claim", Keys.name("claim's name", name))).map(hold -> {
            Claim claim = new Claim(this, replica, hold, name);
            claims.add(claim);
            return claim;
        });
    }

    void release(Claim claim, Hold hold) {
        claims.remove(claim);
        if (replica.isLockedByCaller()
                || hold.session.hasEnded()
                || !hold.session.call(hold.request("DELETE")).isOk()) {
            abandon(hold);
        } else {
            forget(hold);
        }
    }

    Intent intent(Target target) {
        Intent intent = new Intent(this, target);
        intent.hold = take(describe(target)).orElseThrow();
        intents.add(intent);
        return intent;
    }

    Version finish(Intent intent) {
        try {
            return touch(intent);
        } catch (EvenkeelException failure) {
            // The write elsewhere has happened, so this client's caches must not go on as if it had not.
            replica.doubt();
            finishInBackground(intent);
            throw failure;
        }
    }

    void finishInBackground(Intent intent) {
        threads.run(() -> keepTouching(intent, new Backoff(100, 1000)));
    }

    /** Stores each open intent that this session lacks. One that fails is tried again after the next sync. */
    void storeIntentsIn(Session session) {
        claims.removeIf(Claim::isVoid);
        for (Intent intent : intents) {
            replica.runLocked(() -> {
                Hold stored = intent.hold;
                if (intents.contains(intent) && (stored == null || stored.session != session)) {
                    Hold hold = number(session);
                    intent.hold = hold;
                    threads.run(() -> storeAgain(intent, hold));
                }
            });
        }
    }

    int claimCount() {
        return claims.size();
    }

    int intentCount() {
        return intents.size();
    }

    private void storeAgain(Intent intent, Hold hold) {
        if (!hold.session
                .send(hold.request("PUT").body(describe(intent.target)))
                .isOk()) {
            replica.runLocked(() -> {
                forget(hold);
                if (intent.hold == hold) {
                    intent.hold = null;
                }
            });
        }
    }

    private Optional<Hold> take(Json what) {
        replica.checkMayWait();
        long giveUp = System.nanoTime() + Reads.WINDOW_NANOS;
        Backoff backoff = new Backoff(10, 500);
        while (true) {
            Hold hold = number(reads.session(giveUp));
            Reply reply = hold.session.call(hold.request("PUT").body(what));
            if (reply.isOk() && reply.json().flag("held")) {
                return Optional.of(hold);
            }
            if (reply.isOk()) {
                forget(hold);
                return Optional.empty();
            }
            abandon(hold);
            if (!reply.isEngineGone() || System.nanoTime() - giveUp >= 0 || !backoff.pause()) {
                throw reply.error();
            }
        }
    }

    private Version touch(Intent intent) {
        replica.checkMayWait();
        Hold hold = intent.hold;
        Reply reply = hold == null || hold.session.hasEnded() ? null : hold.session.call(hold.request("DELETE"));
        Version version;
        if (reply != null && reply.isOk() && reply.json().has("version")) {
            version = reply.json().version();
            reads.readOwnWrite(Freshness.atLeast(version));
        } else {
            version = writes.commit(intent.target.touch());
        }
        replica.runLocked(() -> {
            intents.remove(intent);
            Hold last = intent.hold;
            if (last != null) {
                forget(last);
            }
        });
        return version;
    }

    private void keepTouching(Intent intent, Backoff backoff) {
        try {
            touch(intent);
        } catch (EvenkeelException failure) {
            threads.after(backoff.nextMillis(), () -> keepTouching(intent, backoff));
        }
    }

    private Hold number(Session session) {
        return replica.locked(() -> {
            session.holds.add(++session.lastHold);
            return new Hold(session, session.lastHold);
        });
    }

    private void forget(Hold hold) {
        replica.runLocked(() -> hold.session.holds.remove(hold.number));
    }

    /** The engine lets go of what a sync does not list. */
    private void abandon(Hold hold) {
        forget(hold);
        reads.nudge();
    }

    private static Json describe(Target target) {
        return new Json().with(target.isPrefix ? "intent_prefix" : "intent", target.text);
    }

    static final class Hold {
        final Session session;
        final long number;

        Hold(Session session, long number) {
            this.session = session;
            this.number = number;
        }

        Request request(String method) {
            return session.request(method, "/holds/" + number, Reads.TIMEOUT);
        }
    }
}
