package io.evenkeel.hugegraph;

import io.evenkeel.Evenkeel;
import io.evenkeel.Intent;
import org.jspecify.annotations.Nullable;

/**
 * One intent for a whole run of schema changes. If this server dies between a write and its notice, the cluster makes
 * the touch, which has the stored schema compared at once.
 */
final class StandingIntent {
    private final Evenkeel client;
    private final String key;
    private @Nullable Intent intent;
    private int writers;
    private boolean wasUsed;

    StandingIntent(Evenkeel client, String key) {
        this.client = client;
        this.key = key;
    }

    synchronized void beginWrite() {
        if (intent == null) {
            intent = client.intent(key);
        }
        writers++;
    }

    synchronized void endWrite() {
        writers--;
        wasUsed = true;
    }

    /** Ends the intent if no write has needed it since the last call. */
    synchronized void endIfIdle() {
        if (writers == 0 && !wasUsed) {
            end();
        }
        wasUsed = false;
    }

    synchronized void end() {
        if (intent != null) {
            intent.close();
            intent = null;
        }
    }
}
