package io.evenkeel.integration;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Work that is done at an interval, or sooner when asked. A failure is tried again within a second, and logged once. */
public final class Routine {
    private static final Logger LOG = LoggerFactory.getLogger("io.evenkeel");
    private static final Duration AFTER_FAILURE = Duration.ofSeconds(1);

    private final String purpose;
    private final Duration interval;
    private final Runnable work;
    private final Semaphore requests = new Semaphore(0);
    private final AtomicBoolean hasStarted = new AtomicBoolean();
    private volatile boolean isStopped;

    public Routine(String purpose, Duration interval, Runnable work) {
        this.purpose = purpose;
        this.interval = interval;
        this.work = work;
    }

    /** Starts it on a daemon thread of its own. */
    public void start() {
        start(loop -> {
            Thread thread = new Thread(loop, "evenkeel-routine");
            thread.setDaemon(true);
            thread.start();
        });
    }

    /** Starting again does nothing. */
    public void start(Executor threads) {
        if (!hasStarted.get() && !hasStarted.getAndSet(true)) {
            threads.execute(this::loop);
        }
    }

    public void runSoon() {
        requests.release();
    }

    public void stop() {
        isStopped = true;
        requests.release();
    }

    private void loop() {
        boolean isFailing = false;
        while (!isStopped) {
            requests.drainPermits();
            try {
                work.run();
                if (isFailing) {
                    LOG.info("Evenkeel can {} again", purpose);
                }
                isFailing = false;
            } catch (RuntimeException | AssertionError failure) {
                if (!isFailing && !isStopped) {
                    LOG.warn("Evenkeel cannot {}, and keeps trying: {}", purpose, failure.toString());
                }
                isFailing = true;
            }
            try {
                boolean unused = requests.tryAcquire((isFailing ? AFTER_FAILURE : interval).toNanos(), NANOSECONDS);
            } catch (InterruptedException interrupt) {
                return;
            }
        }
    }
}
