package io.evenkeel.gravitino.lab;

import io.evenkeel.lab.Figures;
import io.evenkeel.lab.Report;
import io.evenkeel.lab.Wait;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Reads of each kind of entity from three servers on one database, by turns. */
final class Bench {
    private static final int TURNS = 61;
    private static final Duration TURN = Duration.ofMillis(700);

    private Bench() {}

    static void run() {
        Database database = Pair.newDatabase();
        Server ours = new Server(database, false, Server.OURS).ready();
        Server stock = new Server(database, false, Server.STOCK).ready();
        Server off = new Server(database, false, List.of("cache.enabled=false")).ready();
        Lake lake = new Lake(ours.api, "bench");
        List<Server> order = new ArrayList<>(List.of(ours, stock, off));
        Map<Server, List<Double>> rates = new HashMap<>();
        // The turns before 0 only warm the JVMs up.
        for (int turn = -2 * TURNS; turn < TURNS; turn++) {
            Collections.rotate(order, 1);
            for (Server server : order) {
                CompletableFuture<Double> other = Wait.aside(() -> readsPerSecond(server, lake));
                double rate = readsPerSecond(server, lake) + other.join();
                if (turn >= 0) {
                    rates.computeIfAbsent(server, unused -> new ArrayList<>()).add(rate);
                }
            }
        }
        Report.say(
                "reads a second: %.0f with the jar, %.0f with the stock cache, %.0f with none",
                Figures.median(rates.get(ours)), Figures.median(rates.get(stock)), Figures.median(rates.get(off)));
        double ofStock = Figures.medianRatio(rates.get(ours), rates.get(stock));
        Report.check(
                ofStock >= 0.95,
                "that is %.2f of the stock cache, and %.2f of none",
                ofStock,
                Figures.medianRatio(rates.get(ours), rates.get(off)));
    }

    /** With the JDK's lighter client, so that more of the time is the server's. */
    private static double readsPerSecond(Server server, Lake lake) {
        long start = System.nanoTime();
        int reads = 0;
        for (; System.nanoTime() - start < TURN.toNanos(); reads++) {
            URI address =
                    URI.create(server.url + "/api/metalakes" + lake.path(Lake.KINDS.get(reads % Lake.KINDS.size())));
            try (InputStream body = ((HttpURLConnection) address.toURL().openConnection()).getInputStream()) {
                body.readAllBytes();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
        return reads / Wait.secondsSince(start);
    }
}
