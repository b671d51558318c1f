package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One session with one engine. Once it has ended, it stays so. */
final class Session {
    private static final int MOST_REACHED = 1024;

    final Endpoint endpoint;
    final Duration lease;
    final @Nullable Json touchSql;
    /** The prefixes that the token may read, and so hears of. */
    final List<String> readable;

    /** The numbers of the claims and intents that are held or asked for. The replica's lock guards them. */
    final Set<Long> holds = new HashSet<>();

    long lastHold;

    private final String path;
    private final Set<Version> reached = ConcurrentHashMap.newKeySet();
    private volatile boolean hasEnded;

    Session(Endpoint endpoint, Json opened) {
        this.endpoint = endpoint;
        path = "/v1/sessions/" + URLEncoder.encode(opened.text("session"), UTF_8);
        lease = Duration.ofMillis(opened.number("lease_ms"));
        touchSql = opened.has("touch_sql") ? opened.object("touch_sql") : null;
        readable = opened.has("readable") ? opened.list("readable", String.class) : List.of("");
    }

    Request request(String method, String route, Duration timeout) {
        return new Request(method, path + route, timeout);
    }

    /** As {@link Endpoint#call}, and notes if the reply says that the session has ended. */
    Reply call(Request request) {
        return noted(endpoint.call(request));
    }

    /** As {@link Endpoint#send}, and notes if the reply says that the session has ended. */
    Reply send(Request request) {
        return noted(endpoint.send(request));
    }

    boolean hearsOf(String prefix) {
        return readable.stream().anyMatch(prefix::startsWith);
    }

    boolean hasEnded() {
        return hasEnded || endpoint.isClosed();
    }

    /** Remembers a version that has been published in this session. A history never goes back within one. */
    void reached(Version version) {
        if (reached.size() >= MOST_REACHED) {
            reached.clear();
        }
        reached.add(version);
    }

    boolean hasReached(Version version) {
        return reached.contains(version);
    }

    private Reply noted(Reply reply) {
        if (reply.is("session_ended")) {
            hasEnded = true;
        }
        return reply;
    }
}
