package io.evenkeel.gravitino.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.evenkeel.lab.Api;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/** One user's requests to one server. */
public final class Http {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final String base;
    private final Map<String, String> headers;

    public Http(String base) {
        this(base, Map.of("Content-Type", "application/json"));
    }

    private Http(String base, Map<String, String> headers) {
        this.base = base;
        this.headers = headers;
    }

    public Http atLeast(String version) {
        return with("Evenkeel-Min-Version", version);
    }

    Http as(String user) {
        return with("Authorization", "Basic " + Base64.getEncoder().encodeToString((user + ":none").getBytes(UTF_8)));
    }

    public Answer get(String path) {
        return send("GET", path, "");
    }

    /** The body is JSON with single quotes. */
    public Answer send(String method, String path, String body) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(base + path))
                .method(method, HttpRequest.BodyPublishers.ofString(body.replace('\'', '"')))
                .timeout(Duration.ofMinutes(2));
        headers.forEach(request::header);
        return new Answer(CLIENT.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString())
                .join());
    }

    private Http with(String header, String value) {
        Map<String, String> all = new HashMap<>(headers);
        all.put(header, value);
        return new Http(base, all);
    }

    /** What came back. */
    public static final class Answer {
        public final int status;
        public final String body;
        private final HttpResponse<String> response;

        Answer(HttpResponse<String> response) {
            this.response = response;
            status = response.statusCode();
            body = response.body();
        }

        public String version() {
            return header("Evenkeel-Version");
        }

        public String header(String name) {
            return response.headers().firstValue(name).orElse("");
        }

        Answer ok() {
            if (status != 200) {
                throw new IllegalStateException(
                        response.request() + ": " + status + " " + body.replaceAll("(?s),\"stack\".*", ""));
            }
            return this;
        }

        /** The first field of that name, at any depth. */
        String text(String field) {
            return Api.parse(body).findPath(field).asText();
        }
    }
}
