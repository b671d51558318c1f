package io.evenkeel;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An object in a message to or from the engine. Reading what is not there throws {@link IncompatibleException}. */
final class Json {
    private static final JsonFactory FACTORY = new JsonFactory();

    private final Map<String, Object> fields = new LinkedHashMap<>();

    static Json parse(byte[] text) throws IOException {
        try (JsonParser parser = FACTORY.createParser(text)) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw new IOException("the answer is not a JSON object");
            }
            return readObject(parser);
        }
    }

    /** Takes text, a whole number, a boolean, bytes, a {@code Json} or a collection of those. Null is left out. */
    Json with(String name, @Nullable Object value) {
        if (value != null) {
            fields.put(name, value);
        }
        return this;
    }

    Json without(String... names) {
        Json rest = new Json();
        rest.fields.putAll(fields);
        rest.fields.keySet().removeAll(Set.of(names));
        return rest;
    }

    boolean has(String name) {
        return fields.containsKey(name);
    }

    String text(String name) {
        return field(name, String.class);
    }

    @Nullable
    String textOrNull(String name) {
        return has(name) ? text(name) : null;
    }

    long number(String name) {
        return field(name, Long.class);
    }

    boolean flag(String name) {
        return field(name, Boolean.class);
    }

    Json object(String name) {
        return field(name, Json.class);
    }

    Version version() {
        return Version.parse(text("version"));
    }

    <T> List<T> list(String name, Class<T> type) {
        List<T> items = new ArrayList<>();
        for (Object item : field(name, List.class)) {
            items.add(checked(name, item, type));
        }
        return items;
    }

    byte[] toBytes() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator out = FACTORY.createGenerator(bytes)) {
            write(out, this);
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
        return bytes.toByteArray();
    }

    private <T> T field(String name, Class<T> type) {
        return checked(name, fields.get(name), type);
    }

    private static <T> T checked(String name, @Nullable Object value, Class<T> type) {
        if (value == null || !type.isInstance(value)) {
            throw new IncompatibleException(
                    "the engine's answer has no usable \"" + name + "\"; use an engine of this client's release");
        }
        return type.cast(value);
    }

    private static Json readObject(JsonParser parser) throws IOException {
        Json object = new Json();
        while (parser.nextToken() != JsonToken.END_OBJECT) {
            String name = parser.currentName();
            parser.nextToken();
            object.with(name, read(parser));
        }
        return object;
    }

    private static @Nullable Object read(JsonParser parser) throws IOException {
        switch (parser.currentToken()) {
            case START_OBJECT:
                return readObject(parser);
            case START_ARRAY:
                List<@Nullable Object> items = new ArrayList<>();
                while (parser.nextToken() != JsonToken.END_ARRAY) {
                    items.add(read(parser));
                }
                return items;
            case VALUE_NUMBER_INT:
                return parser.getLongValue();
            case VALUE_TRUE:
            case VALUE_FALSE:
                return parser.getBooleanValue();
            case VALUE_NULL:
                return null;
            default:
                return parser.getText();
        }
    }

    private static void write(JsonGenerator out, Object value) throws IOException {
        if (value instanceof Json) {
            out.writeStartObject();
            for (Map.Entry<String, Object> field : ((Json) value).fields.entrySet()) {
                out.writeFieldName(field.getKey());
                write(out, field.getValue());
            }
            out.writeEndObject();
        } else if (value instanceof Collection) {
            out.writeStartArray();
            for (Object item : (Collection<?>) value) {
                write(out, item);
            }
            out.writeEndArray();
        } else if (value instanceof Version) {
            out.writeString(value.toString());
        } else {
            out.writeObject(value);
        }
    }
}
