package io.evenkeel.phoenix.lab;

import static java.util.stream.Collectors.toSet;

import java.util.List;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.phoenix.util.EnvironmentEdge;
import org.apache.phoenix.util.EnvironmentEdgeManager;

/** Stops a thread at a chosen place in Phoenix, by way of the clock that Phoenix lets a test replace. */
final class Hold extends EnvironmentEdge {
    private final AtomicReference<List<String>> place = new AtomicReference<>();
    private final AtomicInteger passesLeft = new AtomicInteger();
    private final Semaphore gate = new Semaphore(0);

    /** @param passes how many readings of the clock there go by first */
    void inside(List<String> methods, int passes) {
        passesLeft.set(passes);
        place.set(methods);
        EnvironmentEdgeManager.injectEdge(this);
    }

    boolean isHolding() {
        return gate.hasQueuedThreads();
    }

    void letGo() {
        gate.release();
    }

    @Override
    public long currentTime() {
        List<String> methods = place.get();
        if (methods != null && callers().containsAll(methods) && passesLeft.getAndDecrement() == 0) {
            place.set(null);
            gate.acquireUninterruptibly();
        }
        return System.currentTimeMillis();
    }

    private static Set<String> callers() {
        return StackWalker.getInstance().walk(frames -> frames.map(
                        frame -> frame.getClassName().replaceAll(".*\\.", "") + "." + frame.getMethodName())
                .collect(toSet()));
    }
}
