package io.evenkeel.hugegraph;

import io.evenkeel.Pin;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/**
 * A thread's schema change, from its first read to its answer. It holds the turns and pins that the change has taken, and at
 * its end waits once for the other servers, however many elements it wrote. Statements nest.
 */
final class Statement implements Scope, AutoCloseable {
    private static final ThreadLocal<@Nullable Statement> INNERMOST = new ThreadLocal<>();

    private final @Nullable Statement outer = INNERMOST.get();
    private final List<Turn> turns = new ArrayList<>();
    private final List<Pin> pins = new ArrayList<>();
    private @Nullable HugeType subject;
    private boolean waits;
    private @Nullable Runnable settle;

    private Statement() {}

    /** @param waits whether its answer waits until every server has what it wrote */
    static Statement begin(boolean waits) {
        Statement statement = new Statement();
        statement.waits = waits;
        INNERMOST.set(statement);
        return statement;
    }

    /** HugeGraph is about to alter the next element of this type that it looks up by name. */
    static Statement beginEdit(HugeType subject) {
        Statement statement = begin(true);
        statement.subject = subject;
        return statement;
    }

    /** The edit whose element is being looked up, if this is that lookup. */
    static @Nullable Statement editAwaiting(HugeType type) {
        Statement statement = INNERMOST.get();
        if (statement == null || statement.subject != type) {
            return null;
        }
        statement.subject = null;
        return statement;
    }

    void take(Turn turn, Duration timeout) {
        turn.take(timeout);
        turns.add(turn);
    }

    void hold(Pin pin) {
        pins.add(pin);
    }

    boolean holdsItsFences() {
        return turns.stream().allMatch(Turn::isHeld)
                && pins.stream().allMatch(Pin::isValid)
                && (outer == null || outer.holdsItsFences());
    }

    /** @param settle waits for the newest write, which covers the earlier ones */
    void wrote(Runnable settle) {
        this.settle = settle;
    }

    @Override
    public void end(@Nullable Throwable failure) {
        close();
    }

    @Override
    public void close() {
        INNERMOST.set(outer);
        turns.forEach(Turn::end);
        pins.forEach(Pin::close);
        if (settle == null) {
            return;
        }
        if (outer != null) {
            outer.settle = settle;
            outer.waits |= waits;
        } else if (waits) {
            settle.run();
        }
    }
}
