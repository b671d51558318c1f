package io.evenkeel.hugegraph;

import io.evenkeel.Commit;
import io.evenkeel.Evenkeel;
import io.evenkeel.Freshness;
import io.evenkeel.Pin;
import java.time.Duration;

/**
 * Keeps changes to an element from undoing each other, as they would since HugeGraph writes it whole.
 *
 * <p>An edit takes the turn. Status flips come in storms, and a claim costs the store three writes, so a flip takes only
 * a pin, which costs nothing. To keep those out, an edit puts up a sign and settles it, and takes it down with its notice.
 * A flip that sees the sign waits for the turn.
 */
final class EditLock {
    private final Evenkeel client;
    private final Turn turn;
    private final String sign;
    private final String flips;
    /** It belongs to the thread that has the turn. */
    private boolean areFlipsOut;

    EditLock(Evenkeel client, Keys keys, int number) {
        this.client = client;
        turn = new Turn(client, keys.claim("edit-" + number), Duration.ZERO);
        sign = keys.schema + "editing/" + number;
        flips = keys.flips + number + "/";
    }

    /** When this returns, the client has heard of every change that was made under this lock. */
    void takeForEdit(Statement statement, Duration timeout) {
        boolean isNested = turn.isTakenByThisThread();
        statement.take(turn, timeout);
        if (!isNested || !areFlipsOut) {
            client.settle(client.commit(Commit.create().put(sign, "")), flips, timeout);
            client.read(Freshness.latest());
            areFlipsOut = true;
        }
    }

    void takeForFlip(Statement statement, Duration timeout) {
        Pin pin = client.pin(flips);
        if (pin.snapshot().entry(sign).isEmpty()) {
            statement.hold(pin);
        } else {
            pin.close();
            statement.take(turn, timeout);
        }
    }

    /** Adds to a change's notice what lets flips in again, also after an edit that was refused or whose server died. */
    Commit end(Commit notice) {
        if (!turn.isTakenByThisThread()) {
            return notice;
        }
        areFlipsOut = false;
        return notice.delete(sign);
    }
}
