package io.evenkeel.gravitino.lab;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;

/** Random writes and reads on both servers, while one or the other is frozen. Each thing has one writer, which counts up. */
final class Soak {
    private final Pair pair;
    private final long end;
    private final List<Thing> things = new ArrayList<>();
    private final LongAdder reads = new LongAdder();
    private final LongAdder readsWithVersion = new LongAdder();
    private final LongAdder pastLease = new LongAdder();
    private final LongAdder behindVersion = new LongAdder();
    private final AtomicLong oldest = new AtomicLong();

    private Soak(Pair pair, Duration length) {
        this.pair = pair;
        for (String kind : Lake.KINDS) {
            for (int writer = 0; writer < 3; writer++) {
                things.add(new Thing(new Lake(pair.a.api, kind + writer), kind, writer));
            }
        }
        end = System.nanoTime() + length.toNanos();
    }

    static void run(Duration length) {
        Soak control = new Soak(new Pair(Server.STOCK), Duration.ofSeconds(4 * Server.LEASE));
        control.work(false);
        control.pair.kill();
        Report.check(
                control.pastLease.sum() > 0 && control.behindVersion.sum() > 0,
                "the check can fail: with the stock cache, %s",
                control);

        Soak soak = new Soak(new Pair(Server.OURS), length);
        int freezes = soak.work(true);
        Report.check(
                soak.pastLease.sum() + soak.behindVersion.sum() == 0, "with the jar, in %d freezes, %s", freezes, soak);
        double seconds = Wait.until(
                "both servers to equal the database", () -> soak.things.stream().allMatch(Thing::isEverywhere));
        Report.check(seconds < Server.LEASE, "both servers equal the database %.1f s after the last write", seconds);
    }

    @Override
    public String toString() {
        return String.format(
                Locale.ROOT,
                "%d writes and %d reads gave %d older than the lease (the oldest by %.1f s); of %d with a version, %d were older than it",
                things.stream().mapToInt(thing -> thing.states.size() - 1).sum(),
                reads.sum(),
                pastLease.sum(),
                oldest.get() / 1e9,
                readsWithVersion.sum(),
                behindVersion.sum());
    }

    private int work(boolean isOurs) {
        List<CompletableFuture<Integer>> workers = new ArrayList<>();
        things.forEach(thing -> workers.add(repeat(workers.size(), random -> thing.write(random, isOurs))));
        for (Server server : List.of(pair.a, pair.b, pair.a, pair.b)) {
            workers.add(repeat(workers.size(), random -> read(server, random)));
        }
        int freezes = isOurs ? repeat(workers.size(), this::freeze).join() : 0;
        workers.forEach(CompletableFuture::join);
        return freezes;
    }

    private CompletableFuture<Integer> repeat(int seed, Consumer<Random> step) {
        return Wait.aside(() -> {
            int steps = 0;
            for (Random random = new Random(seed * 7919L); System.nanoTime() - end < 0; steps++) {
                step.accept(random);
            }
            return steps;
        });
    }

    /** The server, its engine, or both, for up to two leases. */
    private void freeze(Random random) {
        Wait.pause(Duration.ofMillis(random.nextInt(8000)));
        Child victim = (random.nextBoolean() ? pair.a : pair.b).child;
        List<Consumer<String>> ways = List.of(victim::signalAll, victim::signalEngines, victim::signalAlone);
        ways.get(random.nextInt(ways.size())).accept("STOP");
        Wait.pause(Duration.ofMillis(random.nextInt(2000 * Server.LEASE)));
        victim.signalAll("CONT");
    }

    private void read(Server server, Random random) {
        Thing thing = things.get(random.nextInt(things.size()));
        int brought = thing.states.size() - 1;
        boolean bringsVersion = random.nextInt(4) == 0;
        long began = System.nanoTime();
        int seen = thing.numberOf(thing.lake.markOn(
                bringsVersion ? server.api.atLeast(thing.states.get(brought).version) : server.api, thing.kind));
        reads.increment();
        readsWithVersion.add(bringsVersion ? 1 : 0);
        behindVersion.add(bringsVersion && seen < brought ? 1 : 0);
        if (seen < brought) {
            long age = began - thing.states.get(seen + 1).answeredAt;
            oldest.accumulateAndGet(age, Math::max);
            pastLease.add(age > SECONDS.toNanos(Server.LEASE) ? 1 : 0);
        }
    }

    private static final class State {
        final long answeredAt = System.nanoTime();
        final String version;

        State(String version) {
            this.version = version;
        }
    }

    private final class Thing {
        final Lake lake;
        final String kind;
        final List<State> states = new CopyOnWriteArrayList<>(List.of(new State("")));
        private final int writer;
        private volatile int lastDropped = -1;

        /** @param writer writes through A, through B, or through either */
        Thing(Lake lake, String kind, int writer) {
            this.lake = lake;
            this.kind = kind;
            this.writer = writer;
        }

        void write(Random random, boolean isOurs) {
            Wait.pause(Duration.ofMillis(random.nextInt(2000)));
            // The stock cache fails writes that go now through one server and now through the other.
            Http server = (writer == 0 || (writer == 2 && isOurs && random.nextBoolean()) ? pair.a : pair.b).api;
            boolean makesAgain = !kind.equals("metalake") && !kind.equals("catalog") && random.nextInt(5) == 0;
            if (makesAgain) {
                lastDropped = states.size();
                states.add(new State(server.send("DELETE", lake.path(kind) + "?cascade=true", "")
                        .ok()
                        .version()));
                Wait.pause(Duration.ofMillis(random.nextInt(500)));
            }
            String mark = Integer.toString(states.size());
            states.add(new State((makesAgain
                            ? lake.make(server, kind, lake.name, mark).ok()
                            : Lake.mark(server, kind, lake.path(kind), mark))
                    .version()));
        }

        /** An absence counts as the newest that there has been. */
        int numberOf(String mark) {
            return mark.equals("old") ? 0 : mark.equals("gone") ? lastDropped : Integer.parseInt(mark);
        }

        boolean isEverywhere() {
            String last = Integer.toString(states.size() - 1);
            String query = kind.equals("policy")
                    ? "SELECT policy_comment FROM policy_version_info v JOIN policy_meta p ON v.policy_id = p.policy_id"
                            + " AND v.version = p.current_version WHERE p.deleted_at = 0 AND policy_name"
                    : "SELECT " + (kind.equals("model") ? "model_" : "") + "properties FROM " + kind
                            + "_meta WHERE deleted_at = 0 AND " + kind + "_name";
            String stored = pair.database.run(query + " = '" + lake.name + "'").get(0);
            return (kind.equals("policy")
                                    ? stored
                                    : Api.parse(stored).path("mark").asText())
                            .equals(last)
                    && lake.markOn(pair.a.api, kind).equals(last)
                    && lake.markOn(pair.b.api, kind).equals(last);
        }
    }
}
