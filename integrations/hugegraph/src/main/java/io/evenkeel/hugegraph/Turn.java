package io.evenkeel.hugegraph;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.evenkeel.Claim;
import io.evenkeel.Evenkeel;
import io.evenkeel.Freshness;
import java.time.Duration;
import java.util.concurrent.locks.ReentrantLock;
import org.apache.hugegraph.HugeException;
import org.jspecify.annotations.Nullable;

/** The sole right, among all threads of all servers, to make one kind of change. It is a lock here, and a claim there. */
final class Turn {
    /** After this long a busy server lets go, and stands back for longer than others take to ask again. */
    private static final Duration TENURE = Duration.ofSeconds(3);

    private static final Duration ASK_AGAIN = Duration.ofMillis(25);

    private final Evenkeel client;
    private final String name;
    private final Duration linger;
    private final ReentrantLock lock = new ReentrantLock(true);
    private @Nullable Claim claim;
    private long claimedAt;
    private long timesEnded;

    /** @param linger how long the claim is kept for a next change, which then costs the store nothing for it */
    Turn(Evenkeel client, String name, Duration linger) {
        this.client = client;
        this.name = name;
        this.linger = linger;
    }

    /** When this returns, the client has heard of every change that was made in an earlier turn. */
    void take(Duration timeout) {
        long giveUp = System.nanoTime() + timeout.toNanos();
        try {
            if (!lock.tryLock(timeout.toNanos(), NANOSECONDS)) {
                throw busy();
            }
        } catch (InterruptedException interrupt) {
            throw Background.interrupted(interrupt);
        }
        try {
            if (lock.getHoldCount() == 1) {
                claimBy(giveUp);
            }
        } catch (RuntimeException failure) {
            letGo();
            lock.unlock();
            throw failure;
        }
    }

    boolean isTakenByThisThread() {
        return lock.isHeldByCurrentThread();
    }

    /** For the thread that has taken it. */
    boolean isHeld() {
        return claim != null && claim.isValid();
    }

    void end() {
        long ended = ++timesEnded;
        lock.unlock();
        Background.after(linger, () -> {
            lock.lock();
            try {
                if (timesEnded == ended) {
                    letGo();
                }
            } finally {
                lock.unlock();
            }
        });
    }

    private void claimBy(long giveUp) {
        if (isHeld() && System.nanoTime() - claimedAt < TENURE.toNanos()) {
            return;
        }
        if (claim != null) {
            letGo();
            Background.pause(ASK_AGAIN.multipliedBy(2));
        }
        while ((claim = client.claim(name).orElse(null)) == null) {
            if (System.nanoTime() - giveUp >= 0) {
                throw busy();
            }
            Background.pause(ASK_AGAIN);
        }
        claimedAt = System.nanoTime();
        client.read(Freshness.latest());
    }

    private void letGo() {
        if (claim != null) {
            claim.close();
            claim = null;
        }
    }

    private HugeException busy() {
        return new HugeException("Nothing was changed, since another schema change still holds '%s'. Try again", name);
    }
}
