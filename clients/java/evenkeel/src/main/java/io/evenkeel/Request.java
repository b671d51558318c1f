package io.evenkeel;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;

/** One request to an engine. */
final class Request {
    final String method;
    final String path;
    final Duration timeout;
    final Map<String, String> headers = new LinkedHashMap<>();
    byte[] body = new byte[0];

    Request(String method, String path, Duration timeout) {
        this.method = method;
        this.path = path;
        this.timeout = timeout;
    }

    Request header(String name, String value) {
        headers.put(name, value);
        return this;
    }

    Request body(Json json) {
        body = json.toBytes();
        return header("Content-Type", "application/json");
    }

    static boolean isHeaderWord(String text) {
        return !text.isEmpty() && text.chars().allMatch(c -> c > ' ' && c < 0x7f && c != '"');
    }
}
