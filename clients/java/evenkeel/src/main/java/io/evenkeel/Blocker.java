package io.evenkeel;

import java.io.Serializable;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A member that a settle was still waiting for when its time ran out. */
public final class Blocker implements Serializable {
    private static final long serialVersionUID = 1;

    private final String member;
    private final String reason;
    private final @Nullable String client;
    private final @Nullable String key;
    private final @Nullable String error;

    Blocker(Json json) {
        member = json.text("name");
        reason = json.text("reason");
        client = json.textOrNull("follower");
        key = json.textOrNull(json.has("key") ? "key" : "prefix");
        error = json.textOrNull("error");
    }

    /** The name of the node, which for a client is its engine. */
    public String member() {
        return member;
    }

    /** The name of the client or follower that the node speaks for, if it is not the node itself that blocks. */
    public Optional<String> client() {
        return Optional.ofNullable(client);
    }

    /** One of {@code behind}, {@code pin}, {@code reconciler} and {@code fenced}. */
    public String reason() {
        return reason;
    }

    /** The pinned prefix, or the key that a reconciler has not finished. */
    public Optional<String> key() {
        return Optional.ofNullable(key);
    }

    /** Why that reconciler is failing. */
    public Optional<String> error() {
        return Optional.ofNullable(error);
    }

    @Override
    public String toString() {
        return Keys.quoted(client().orElse(member)) + ": " + reason + (key == null ? "" : " " + Keys.quoted(key));
    }
}
