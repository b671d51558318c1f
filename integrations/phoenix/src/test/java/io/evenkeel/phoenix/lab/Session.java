package io.evenkeel.phoenix.lab;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** One JDBC connection of a {@link Client}. Auto-commit begins on. */
final class Session {
    private final Api api;
    private final int number;

    Session(Api api, int number) {
        this.api = api;
        this.number = number;
    }

    Session run(String... statements) {
        Stream.of(statements).forEach(sql -> call("execute", Map.of("sql", sql)));
        return this;
    }

    /** Each row's values, with spaces between. */
    List<String> rows(String sql) {
        return Api.texts(call("execute", Map.of("sql", sql)));
    }

    Optional<String> refusal(String sql) {
        return Api.refusal(() -> run(sql));
    }

    Session begin() {
        call("begin", Map.of());
        return this;
    }

    /** Why it was refused, if it was. */
    Optional<String> commit() {
        return Api.refusal(() -> call("commit", Map.of()));
    }

    JsonNode call(String command, Map<String, ?> arguments) {
        Map<String, Object> body = new HashMap<>(arguments);
        body.put("connection", number);
        return api.send("POST", "/" + command, body);
    }
}
