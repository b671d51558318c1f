package io.evenkeel.hugegraph.lab;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;

/** Servers and PD are frozen and killed, and every server must come to equal PD with no restart. */
final class Outages {
    private static final int LEASE = 15;

    private final Hstore hstore = new Hstore(3, true);
    private final Cluster cluster = new Cluster(hstore, "outages", 0);
    private final Rest a = cluster.a.rest;
    private final Rest b = cluster.b.rest;
    private final Rest servingStale = new Rest(cluster.b.api, "secretive");
    private long mark;

    private Outages() {
        // So that the periodic comparison cannot be what mends anything.
        cluster.options.add("evenkeel.compare_interval=3600");
        cluster.start(true);
    }

    static void run() {
        Outages outages = new Outages();
        outages.secretIsMissing();
        outages.serverIsFrozen();
        outages.leaderIsKilled();
        outages.pdIsDown();
        outages.writerIsKilled();
    }

    private void secretIsMissing() {
        String config = cluster.config("secretive") + "\nauth.token_secret=" + "hunter2".repeat(5)
                + "\nevenkeel.serve_stale=true";
        cluster.a.makeGraph("secretive", config);
        Report.check(
                !cluster.evenkeel("get", "hugegraph/graphs/secretive/config").contains("hunter2")
                        && !cluster.b.graphs().contains("secretive")
                        && cluster.b.child.log().contains("copy the graph's file"),
                "a graph's secret stays out of PD, and B says what it needs");
        Child.write(cluster.b.folder.resolve("graphs/secretive.properties"), config);
        double took = Wait.until("B to open the graph", () -> cluster.b.gremlin.isBound("secretive"));
        Report.say("B opens it %.1f s after it gets the file", took);
        servingStale.makeKey("kept", "TEXT");
    }

    private void serverIsFrozen() {
        a.makeLabel("frozen", "warm");
        b.markOf("warm");
        CompletableFuture<JsonNode> script = cluster.b.gremlin.holdTransaction("frozen", "frozen", "thawed");
        Wait.until("the transaction's pin", () -> cluster.b.meter("pins") == 1);
        cluster.b.child.signalAll("STOP");
        long start = System.nanoTime();
        a.mark("warm", ++mark);
        double waited = Wait.secondsSince(start);
        a.makeKey("thawed", "TEXT");
        cluster.a.makeGraph("meanwhile");
        // The request is there before B wakes, so no timer of B's runs first.
        CompletableFuture<Long> first = Wait.aside(() -> b.markOf("warm"));
        Wait.pause(Duration.ofSeconds(2));
        cluster.b.child.signalAll("CONT");
        Report.check(first.join() == mark, "B is frozen: an append waits %.1f s, and B's first answer has it", waited);
        String outcome =
                script.handle((result, failure) -> String.valueOf(failure)).join();
        Report.check(
                outcome.contains("Nothing was written")
                        && Api.refusal(() -> a.vertex("frozen")).isPresent(),
                "the transaction that B had open is refused");
        recover("B was thawed");
        Report.say(
                "a graph that was made meanwhile is there %.1f s later",
                Wait.until("the graph", () -> cluster.b.gremlin.isBound("meanwhile")));
    }

    private void leaderIsKilled() {
        hstore.killLeader();
        long start = System.nanoTime();
        int stale = 0;
        int changes = 0;
        while (Wait.secondsSince(start) < 2 * LEASE) {
            if (Api.refusal(() -> a.mark("warm", ++mark)).isEmpty()) {
                changes++;
                long[] seen = {mark};
                Api.refusal(() -> seen[0] = b.markOf("warm"));
                stale += seen[0] == mark ? 0 : 1;
            }
            Wait.pause(Duration.ofMillis(100));
        }
        Report.check(
                changes > 0 && stale == 0,
                "PD's leader is killed: %d appends in two leases, %d stale answers",
                changes,
                stale);
        recover("the leader's death, which is still down");
        hstore.restartDead();
    }

    private void pdIsDown() {
        servingStale.keyType("kept");
        hstore.killAll();
        long start = System.nanoTime();
        double served = Wait.until("both to stop serving", () -> Stream.of(a, b)
                .allMatch(face -> Api.refusal(() -> face.markOf("warm")).isPresent()));
        Report.check(
                served <= LEASE, "PD is down: both refuse schema reads after %.1f s, of at most %d", served, LEASE);
        Wait.pause(Duration.ofSeconds(30).minusNanos(System.nanoTime() - start));
        Report.check(
                Api.refusal(() -> servingStale.keyType("kept")).isEmpty(), "a graph with serve_stale still answers");
        hstore.restartDead();
        recover("PD came back");
    }

    /** A's engine is stopped at random until that falls between a write and its notice. */
    private void writerIsKilled() {
        Truth truth = new Truth(hstore, cluster.graph);
        AtomicBoolean isDone = new AtomicBoolean();
        CompletableFuture<?> appending = Wait.aside(() -> {
            while (!isDone.get()) {
                // A stop at another moment can time a request out.
                Api.refusal(() -> a.mark("warm", ++mark));
            }
            return null;
        });
        Wait.until("A to be caught between a write and its notice", () -> {
            Wait.pause(Duration.ofMillis(ThreadLocalRandom.current().nextInt(200)));
            cluster.a.child.signalEngines("STOP");
            // Longer than a poll, so B has any notice that was sent.
            Wait.pause(Duration.ofMillis(1500));
            if (truth.markOf("warm") > b.markOf("warm")) {
                return true;
            }
            cluster.a.child.signalEngines("CONT");
            return false;
        });
        isDone.set(true);
        cluster.a.child.kill();
        double took = Wait.until("B to equal PD", () -> truth.isEqualTo(cluster.b));
        Report.check(
                appending.handle((result, failure) -> failure != null).join() && took <= 2 * LEASE,
                "A is killed between write and notice: B equals PD after %.1f s, of at most %d",
                took,
                2 * LEASE);
    }

    private void recover(String since) {
        double took = Wait.until("both to take changes", () -> {
            a.mark("warm", ++mark);
            b.mark("warm", ++mark);
            return true;
        });
        Truth truth = new Truth(hstore, cluster.graph);
        Report.check(
                cluster.both().stream().allMatch(truth::isEqualTo),
                "both take changes and equal PD, %.1f s after %s",
                took,
                since);
    }
}
