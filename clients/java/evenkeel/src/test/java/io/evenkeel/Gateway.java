package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Predicate;

/** Stands between a client and a real server, writes down the requests, and can delay or lose the answers. */
final class Gateway implements AutoCloseable {
    final List<String> routes = new CopyOnWriteArrayList<>();
    /** Is given the last part of each path once the server has answered, and says whether to pass that answer on. */
    volatile Predicate<String> passes = route -> true;

    private final HttpServer listener =
            HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    private final HttpClient client = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private final ExecutorService threads = Executors.newCachedThreadPool();

    Gateway(Server server) throws IOException {
        listener.setExecutor(threads);
        listener.createContext("/mount", exchange -> forward(exchange, server.url()));
        listener.start();
    }

    String url() {
        return "http://127.0.0.1:" + listener.getAddress().getPort() + "/mount/";
    }

    @Override
    public void close() {
        listener.stop(0);
        threads.shutdownNow();
    }

    private void forward(HttpExchange exchange, String server) throws IOException {
        String route = exchange.getRequestURI().getPath().replaceAll(".*/", "");
        routes.add(route);
        HttpRequest.Builder request = HttpRequest.newBuilder(
                        URI.create(server + exchange.getRequestURI().toString().substring("/mount".length())))
                .method(
                        exchange.getRequestMethod(),
                        HttpRequest.BodyPublishers.ofByteArray(
                                exchange.getRequestBody().readAllBytes()));
        for (String name : List.of("Content-Type", "Idempotency-Key", "Cache-Control", "Evenkeel-Min-Version")) {
            exchange.getRequestHeaders().getOrDefault(name, List.of()).forEach(value -> request.header(name, value));
        }
        try {
            HttpResponse<byte[]> answer = client.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
            boolean isPassed = passes.test(route);
            byte[] body = isPassed ? answer.body() : "<h1>Bad gateway</h1>".getBytes(UTF_8);
            exchange.sendResponseHeaders(isPassed ? answer.statusCode() : 502, body.length);
            exchange.getResponseBody().write(body);
        } catch (InterruptedException closed) {
            Thread.currentThread().interrupt();
        } finally {
            exchange.close();
        }
    }
}
