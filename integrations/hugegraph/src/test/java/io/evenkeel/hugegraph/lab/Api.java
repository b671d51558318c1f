package io.evenkeel.hugegraph.lab;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.stream.StreamSupport;
import java.util.zip.GZIPInputStream;

/** JSON over HTTP. */
final class Api {
    static final ObjectMapper JSON = new ObjectMapper();
    static final String PASSWORD = "lab-admin";

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final String ADMIN =
            "Basic " + Base64.getEncoder().encodeToString(("admin:" + PASSWORD).getBytes(UTF_8));

    private final String base;

    Api(String base) {
        this.base = base;
    }

    JsonNode get(String path) {
        return send("GET", path, "application/json", "");
    }

    JsonNode send(String method, String path, Object body) {
        return send(method, path, "application/json", JSON.valueToTree(body).toString());
    }

    JsonNode delete(String path) {
        return send("DELETE", path, "application/json", "");
    }

    JsonNode send(String method, String path, String type, String body) {
        HttpRequest request = HttpRequest.newBuilder(URI.create(base + path))
                .method(
                        method,
                        body.isEmpty()
                                ? HttpRequest.BodyPublishers.noBody()
                                : HttpRequest.BodyPublishers.ofString(body))
                .header("Content-Type", type)
                .header("Authorization", ADMIN)
                .timeout(Duration.ofMinutes(2))
                .build();
        try {
            HttpResponse<InputStream> response = HTTP.send(request, HttpResponse.BodyHandlers.ofInputStream());
            boolean isZipped = response.headers().firstValue("Content-Encoding").isPresent();
            try (InputStream stream = isZipped ? new GZIPInputStream(response.body()) : response.body()) {
                String text = new String(stream.readAllBytes(), UTF_8);
                if (response.statusCode() >= 300) {
                    throw new Refusal(method + " " + path + ": " + text.replaceAll("(?s),\"trace\".*", ""));
                }
                return parse(text);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        } catch (InterruptedException interrupt) {
            throw new IllegalStateException(interrupt);
        }
    }

    static JsonNode parse(String json) {
        try {
            return JSON.readTree(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Why {@code request} was refused, or nothing if it was not. */
    static Optional<String> refusal(Runnable request) {
        try {
            request.run();
            return Optional.empty();
        } catch (Refusal refusal) {
            return Optional.of(refusal.getMessage());
        }
    }

    static List<String> texts(JsonNode array) {
        return StreamSupport.stream(array.spliterator(), false)
                .map(JsonNode::asText)
                .sorted()
                .collect(toList());
    }

    static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;

        Refusal(String message) {
            super(message);
        }
    }
}
