package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A key, its value and the version that last wrote it. Immutable. */
public final class Entry {
    /** A caller who makes a new decoder for each read must not fill the heap. */
    private static final int MOST_FORMS = 4;

    private final String key;
    private final byte[] value;
    private final Version version;
    private final @Nullable String created;
    private volatile List<Form> forms = List.of();

    Entry(Json json) {
        key = json.text("key");
        version = json.version();
        created = json.textOrNull("created");
        value = json.has("value")
                ? json.text("value").getBytes(UTF_8)
                : Base64.getDecoder().decode(json.text("value_base64"));
    }

    /** The key. */
    public String key() {
        return key;
    }

    /** The commit that last wrote the entry, for {@link Commit#ifVersion}. */
    public Version version() {
        return version;
    }

    /** A copy of the value. */
    public byte[] bytes() {
        return value.clone();
    }

    /**
     * The value as text.
     *
     * @throws InvalidException if it is not UTF-8
     */
    public String string() {
        return decode(Text.DECODER);
    }

    /**
     * The value as JSON, bound to {@code type} by its fields, setters or record components. Unknown fields are ignored.
     * It is decoded once, and all readers share the result. For annotations, modules or generic types, use
     * {@link #decode} with your own mapper.
     *
     * @throws InvalidException if it does not fit the type
     */
    public <T> T json(Class<T> type) {
        return decode(JsonValues.decoder(type));
    }

    /**
     * The value as {@code decoder} makes it. It is decoded once, and all readers share the result.
     *
     * @throws InvalidException if the decoder fails, with that failure as its cause
     */
    @SuppressWarnings("unchecked") // A form holds what its own decoder gave.
    public <T> T decode(Decoder<T> decoder) {
        Object known = known(decoder);
        return (T) (known != null ? known : decodeOnce(decoder));
    }

    /** Whether the key has not been deleted between the two. */
    boolean isSameCreationAs(Entry other) {
        return Objects.equals(created, other.created);
    }

    private @Nullable Object known(Decoder<?> decoder) {
        List<Form> known = forms;
        for (int at = 0; at < known.size(); at++) {
            if (known.get(at).decoder == decoder) {
                return known.get(at).value;
            }
        }
        return null;
    }

    private synchronized Object decodeOnce(Decoder<?> decoder) {
        Object decoded = known(decoder);
        if (decoded != null) {
            return decoded;
        }
        try {
            decoded = requireNonNull(decoder.decode(bytes()), "the decoder gave null");
        } catch (Exception cause) {
            throw new InvalidException(
                    "the value of " + Keys.quoted(key) + " cannot be decoded ("
                            + cause.getClass().getSimpleName() + "); correct it, or read it in another form",
                    cause);
        }
        List<Form> kept = new ArrayList<>(forms.subList(0, Math.min(forms.size(), MOST_FORMS - 1)));
        kept.add(new Form(decoder, decoded));
        forms = kept;
        return decoded;
    }

    /** The key and the version. The value is left out, since it may be a secret. */
    @Override
    public String toString() {
        return key + "@" + version;
    }

    private static final class Text {
        static final Decoder<String> DECODER =
                bytes -> UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
    }

    private static final class Form {
        final Decoder<?> decoder;
        final Object value;

        Form(Decoder<?> decoder, Object value) {
            this.decoder = decoder;
            this.value = value;
        }
    }
}
