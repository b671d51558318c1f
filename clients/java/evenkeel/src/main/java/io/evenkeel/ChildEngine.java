package io.evenkeel;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** An engine that this client starts, and replaces when it dies or falls silent. */
final class ChildEngine implements Engines {
    private final Settings settings;
    private final Threads threads;
    private final AtomicLong starts = new AtomicLong();
    private @Nullable EngineProcess process;

    ChildEngine(Settings settings, Threads threads) {
        this.settings = settings;
        this.threads = threads;
    }

    @Override
    public Endpoint current() {
        if (process != null && process.endpoint.isClosed()) {
            process.kill();
            process = null;
        }
        if (process == null) {
            // On a restart, a missing namespace may be a store in the middle of a restore.
            process = EngineProcess.start(settings, starts.get() == 0, threads);
            starts.incrementAndGet();
        }
        return process.endpoint;
    }

    @Override
    public void failed(int times, Duration lease) {
        // One failure proves nothing: this JVM may be the one that was frozen.
        if (process != null
                && times > 1
                && !process.endpoint.isClosed()
                && process.endpoint.silentNanos() >= lease.toNanos()) {
            Log.CLIENT.warn("the engine has not answered for a lease, so it is killed and started again");
            process.kill();
        }
    }

    @Override
    public int count() {
        return 1;
    }

    @Override
    public long starts() {
        return starts.get();
    }

    @Override
    public void close() {
        if (process != null) {
            process.stop();
        }
    }
}
