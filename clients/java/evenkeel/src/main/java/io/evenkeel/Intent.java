package io.evenkeel;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * A stored promise to touch a key, for data that lives in a system which is not the store.
 *
 * <p>Take one, write there, and then {@link #finish} it. If this process dies first, the cluster makes the touch when
 * the lease ends. If only the session is lost, the cluster makes the touch and the client stores the intent again.
 */
public final class Intent implements AutoCloseable {
    final Target target;
    /** Where it is stored, or being stored. It is written under the replica's lock. */
    volatile Holds.@Nullable Hold hold;

    private final Holds holds;
    private final AtomicBoolean hasEnded = new AtomicBoolean();

    Intent(Holds holds, Target target) {
        this.holds = holds;
        this.target = target;
    }

    /**
     * Makes the touch as a commit would, and returns its version. After a failure the client keeps trying in the
     * background.
     *
     * @throws InvalidException if it has been finished or closed
     */
    public Version finish() {
        if (!hasEnded.compareAndSet(false, true)) {
            throw new InvalidException("the intent has been finished or closed; take another");
        }
        return holds.finish(this);
    }

    /** Has the touch made in the background, unless {@link #finish} was called. It never waits and never fails. */
    @Override
    public void close() {
        if (hasEnded.compareAndSet(false, true)) {
            holds.finishInBackground(this);
        }
    }

    @Override
    public String toString() {
        return "an intent to touch " + Keys.quoted(target.text);
    }
}
