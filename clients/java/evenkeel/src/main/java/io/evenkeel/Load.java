package io.evenkeel;

import java.util.ArrayList;
import java.util.List;

/**
 * One load for a cache of your own. Begin it before you read the source, name what the value is built from at any time,
 * and insert through {@link #ifCurrent}. With a {@link Listener} that evicts, no fill is then stale.
 *
 * <p>It holds nothing, so one that is abandoned needs no closing.
 */
public final class Load implements Dependencies {
    final long epoch;
    private final Replica replica;
    private final List<Target> targets = new ArrayList<>();
    private volatile boolean isDeclared;

    Load(Replica replica) {
        this.replica = replica;
        epoch = replica.view().epoch;
    }

    @Override
    public Load key(String key) {
        return add(Target.key(key));
    }

    @Override
    public Load prefix(String prefix) {
        return add(Target.prefix(prefix));
    }

    @Override
    public Load none() {
        isDeclared = true;
        return this;
    }

    /**
     * Runs {@code insert} unless the load was overtaken, and returns whether it ran. It is overtaken by a change to
     * what it has named, by a reset, and by any time out of step since it began.
     *
     * <p>The check and the insert happen on this thread, under the lock that listeners run under. So either the insert
     * does not run, or listeners hear of the change after it. Keep it short, with no I/O.
     *
     * @throws InvalidException if the load has named nothing
     */
    public boolean ifCurrent(Runnable insert) {
        if (!isDeclared) {
            throw new InvalidException("the load has no dependencies; call key(), prefix() or none() first");
        }
        return replica.locked(() -> {
            boolean isCurrent = !isOvertaken();
            if (isCurrent) {
                insert.run();
            }
            return isCurrent;
        });
    }

    /** Whether the load has been overtaken so far. To act on "no" with no race, use {@link #ifCurrent}. */
    public boolean isOvertaken() {
        return replica.locked(() -> replica.isOvertaken(epoch, targets()));
    }

    boolean isDeclared() {
        return isDeclared;
    }

    List<Target> targets() {
        synchronized (targets) {
            return List.copyOf(targets);
        }
    }

    private Load add(Target target) {
        synchronized (targets) {
            targets.add(target);
        }
        return none();
    }
}
