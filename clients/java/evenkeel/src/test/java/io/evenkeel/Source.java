package io.evenkeel;

import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;

/** Stands for another database. It counts the loads of each key, and can stall one after it has read its value. */
final class Source implements Loader<String, String> {
    final Map<String, String> rows;
    private final Map<String, Integer> loads = new ConcurrentHashMap<>();
    private final AtomicReference<Stall> next = new AtomicReference<>();

    Source() {
        this(new ConcurrentHashMap<>());
    }

    Source(Map<String, String> rows) {
        this.rows = rows;
    }

    @Override
    public String load(String key, Dependencies dependencies) throws InterruptedException {
        loads.merge(key, 1, Integer::sum);
        String value = rows.get(key);
        Stall stall = next.getAndSet(null);
        if (stall != null) {
            stall.begun.countDown();
            stall.mayEnd.await();
        }
        // Named last, which is the harder case.
        if (key.endsWith("/")) {
            dependencies.prefix(key);
        } else {
            dependencies.key(key);
        }
        return value;
    }

    int loads(String key) {
        return loads.getOrDefault(key, 0);
    }

    /** Begins a read on another thread, and returns once its load has read the row. */
    Stall stall(Rig rig, Callable<String> read) {
        Stall stall = new Stall();
        next.set(stall);
        stall.reader = rig.inBackground(read);
        Rig.pass(stall.begun);
        return stall;
    }

    static final class Stall {
        private final CountDownLatch begun = new CountDownLatch(1);
        private final CountDownLatch mayEnd = new CountDownLatch(1);
        Future<String> reader;

        String end() throws Exception {
            mayEnd.countDown();
            return reader.get();
        }
    }
}
