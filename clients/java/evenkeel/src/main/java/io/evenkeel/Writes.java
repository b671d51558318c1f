package io.evenkeel;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Commits and settles. */
final class Writes {
    private static final long TRANSACT_NANOS = SECONDS.toNanos(15);
    /** The longest that an engine waits in one request. */
    private static final Duration LONGEST_SETTLE = Duration.ofMinutes(10);

    private static final Duration FOREVER = Duration.ofDays(365 * 100);

    private final Replica replica;
    private final Reads reads;
    private final boolean hasOtherServers;
    private final @Nullable String author;
    /** Drawn once, since a secure random number may take file I/O. */
    private final String namePrefix = UUID.randomUUID() + "-";

    private final AtomicLong names = new AtomicLong();

    Writes(Settings settings, Replica replica, Reads reads) {
        this.replica = replica;
        this.reads = reads;
        hasOtherServers = settings.servers.size() > 1;
        author = settings.author;
    }

    Version commit(Commit commit) {
        Version version = send(commit);
        // The commit stands whatever becomes of this, so the caller gets its version.
        reads.readOwnWrite(Freshness.atLeast(version));
        return version;
    }

    Version transact(String prefix, Function<Snapshot, Commit> plan) {
        replica.view().snapshot.checkMirrored(Keys.prefix(prefix));
        long giveUp = System.nanoTime() + TRANSACT_NANOS;
        Backoff backoff = new Backoff(2, 100);
        while (System.nanoTime() - giveUp < 0) {
            Snapshot snapshot = reads.read(Freshness.latest());
            Commit commit = plan.apply(snapshot);
            if (commit.isEmpty()) {
                return snapshot.version();
            }
            try {
                return commit(commit.copyGuardedBy(prefix, snapshot.version()));
            } catch (ConflictException conflict) {
                boolean isOvertaken = conflict.failedCondition().equals(Optional.of(ConflictException.Failed.UNCHANGED))
                        && conflict.key().equals(Optional.of(prefix));
                if (!isOvertaken) {
                    throw conflict;
                }
            }
            if (!backoff.pause()) {
                throw Threads.interrupted();
            }
        }
        throw new ConflictException(
                Keys.quoted(prefix) + " kept changing for 15s; try again, or use a narrower prefix",
                ConflictException.Failed.UNCHANGED,
                prefix);
    }

    Version settle(@Nullable Version version, String prefix, Duration timeout) {
        if (timeout.isNegative()) {
            throw new InvalidException("the time-out is negative; give zero or more");
        }
        Json body = new Json().with("version", version).with("prefix", Keys.prefix(prefix));
        long giveUp = System.nanoTime() + (timeout.compareTo(FOREVER) < 0 ? timeout : FOREVER).toNanos();
        Backoff backoff = new Backoff(10, 500);
        while (true) {
            Reply reply = reads.ask(session -> settleRequest(body, giveUp), giveUp);
            boolean mayGoOn = reply.is("timeout") || (hasOtherServers && reply.is("unavailable"));
            if (!mayGoOn || System.nanoTime() - giveUp >= 0 || !backoff.pause()) {
                return reply.json().version();
            }
        }
    }

    private static Request settleRequest(Json body, long giveUp) {
        long millis =
                Math.min(Math.max(0, NANOSECONDS.toMillis(giveUp - System.nanoTime())) + 1, LONGEST_SETTLE.toMillis());
        return new Request("POST", "/v1/settle", Duration.ofMillis(millis).plusSeconds(5))
                .body(body.with("timeout", millis + "ms"));
    }

    /** Sends under one idempotency key until some engine says what became of the commit. */
    private Version send(Commit commit) {
        replica.checkMayWait();
        if (commit.isEmpty()) {
            throw new InvalidException("the commit has no operation; add a put, a delete or a touch");
        }
        String name = commit.name().orElseGet(() -> namePrefix + names.incrementAndGet());
        long giveUp = System.nanoTime() + Reads.WINDOW_NANOS;
        Backoff backoff = new Backoff(10, 500);
        boolean mayHaveApplied = false;
        try {
            while (true) {
                Reply reply = attempt(commit, name, mayHaveApplied, giveUp);
                mayHaveApplied |=
                        reply.outcome == Reply.Outcome.LOST || reply.is("indeterminate") || reply.is("failed");
                boolean mayGoOn =
                        reply.isEngineGone() || (hasOtherServers && (reply.is("unavailable") || reply.is("stale")));
                if (!mayGoOn || System.nanoTime() - giveUp >= 0 || !backoff.pause()) {
                    return reply.json().version();
                }
            }
        } catch (EvenkeelException failure) {
            if (!mayHaveApplied || failure instanceof IndeterminateException || isJudgedByStore(failure)) {
                throw failure;
            }
            throw new IndeterminateException("the commit was sent and no answer came, so it may have applied; read to"
                    + " find out, or send it again with idempotencyKey(\"" + name + "\"). The last try failed with: "
                    + failure.getMessage());
        }
    }

    /** The store looks for the idempotency key before it judges conditions, but a fence is judged before the store. */
    private static boolean isJudgedByStore(EvenkeelException failure) {
        return failure instanceof ConflictException
                && !((ConflictException) failure).failedCondition().equals(Optional.of(ConflictException.Failed.FENCE));
    }

    private Reply attempt(Commit commit, String name, boolean isInDoubt, long giveUp) {
        Json body = commit.toJson(author).with("in_doubt", isInDoubt ? true : null);
        if (commit.fences().isEmpty()) {
            Request request = new Request("POST", "/v1/commit", Reads.TIMEOUT);
            return reads.session(giveUp)
                    .call(request.header("Idempotency-Key", name).body(body));
        }
        Session session = fencingSession(commit.fences());
        List<Json> pins = new ArrayList<>();
        List<Long> claims = new ArrayList<>();
        commit.fences().forEach(fence -> fence.describe(pins, claims));
        Json fenced = new Json().with("commit", body).with("pins", pins).with("claims", claims);
        return session.call(session.request("POST", "/commit", Reads.TIMEOUT)
                .header("Idempotency-Key", name)
                .body(fenced));
    }

    private Session fencingSession(List<Fence> fences) {
        for (Fence fence : fences) {
            if (fence.replica != replica) {
                throw new InvalidException("the fence is another client's; commit through the client that made it");
            }
            if (fence.isVoid()) {
                throw new ConflictException(
                        "the fence refused the write, because its pin or claim has been lost or closed; take another,"
                                + " read again and decide again",
                        ConflictException.Failed.FENCE,
                        null);
            }
        }
        // A client has one live session at a time, so all that are not void share it.
        return fences.get(0).session;
    }
}
