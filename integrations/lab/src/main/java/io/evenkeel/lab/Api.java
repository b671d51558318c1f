package io.evenkeel.lab;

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
public final class Api {
    public static final ObjectMapper JSON = new ObjectMapper();
    public static final String PASSWORD = "lab-admin";

    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final String ADMIN =
            "Basic " + Base64.getEncoder().encodeToString(("admin:" + PASSWORD).getBytes(UTF_8));

    private final String base;

    public Api(String base) {
        this.base = base;
    }

    public JsonNode get(String path) {
        return send("GET", path, "application/json", "");
    }

    public JsonNode send(String method, String path, Object body) {
        return send(method, path, "application/json", JSON.valueToTree(body).toString());
    }

    public JsonNode delete(String path) {
        return send("DELETE", path, "application/json", "");
    }

    public JsonNode send(String method, String path, String type, String body) {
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

    public static JsonNode parse(String json) {
        try {
            return JSON.readTree(json);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Why {@code request} was refused, or nothing if it was not. */
    public static Optional<String> refusal(Runnable request) {
        try {
            request.run();
            return Optional.empty();
        } catch (Refusal refusal) {
            return Optional.ofNullable(refusal.getMessage());
        }
    }

    public static List<String> texts(JsonNode array) {
        return StreamSupport.stream(array.spliterator(), false)
                .map(JsonNode::asText)
                .sorted()
                .collect(toList());
    }

    public static final class Refusal extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Refusal(String message) {
            super(message);
        }
    }
}
