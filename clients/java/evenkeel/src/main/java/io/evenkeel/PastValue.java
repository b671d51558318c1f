package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What a key held at some version. */
public final class PastValue {
    /** What is known of it. */
    public enum State {
        PRESENT,
        /** It had no entry. */
        ABSENT,
        PURGED,
        /** A gap in the history hides it. */
        UNKNOWN
    }

    private final State state;
    private final @Nullable String text;
    private final @Nullable String base64;

    PastValue(Json json) {
        state = State.valueOf(json.text("state").toUpperCase(Locale.ROOT));
        text = json.textOrNull("value");
        base64 = json.textOrNull("value_base64");
    }

    /** What is known of it. */
    public State state() {
        return state;
    }

    /** The value, if it is present. */
    public Optional<byte[]> bytes() {
        return string().map(value -> value.getBytes(UTF_8))
                .or(() -> Optional.ofNullable(base64).map(Base64.getDecoder()::decode));
    }

    /** The value, if it is present and is UTF-8. */
    public Optional<String> string() {
        return Optional.ofNullable(text);
    }
}
