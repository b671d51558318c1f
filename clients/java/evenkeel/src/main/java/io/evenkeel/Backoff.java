package io.evenkeel;

import java.util.concurrent.ThreadLocalRandom;

/** Pauses that double up to a ceiling, each shortened at random by up to half. Not thread-safe. */
final class Backoff {
    private final long ceilingMillis;
    private long nextMillis;

    Backoff(long firstMillis, long ceilingMillis) {
        this.nextMillis = firstMillis;
        this.ceilingMillis = ceilingMillis;
    }

    long nextMillis() {
        long pause = nextMillis - ThreadLocalRandom.current().nextLong(nextMillis / 2 + 1);
        nextMillis = Math.min(nextMillis * 2, ceilingMillis);
        return pause;
    }

    /** Returns false if the thread was interrupted, which it then still is. */
    boolean pause() {
        try {
            Thread.sleep(nextMillis());
            return true;
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return false;
        }
    }
}
