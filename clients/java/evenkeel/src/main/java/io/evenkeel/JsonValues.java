package io.evenkeel;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Users' values as JSON. The mapper is slow to load, so nothing else refers to it. */
final class JsonValues {
    private static final ObjectMapper MAPPER = new ObjectMapper()
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);
    private static final Map<Class<?>, Decoder<?>> DECODERS = new ConcurrentHashMap<>();

    private JsonValues() {}

    @SuppressWarnings("unchecked") // Each decoder is filed under the class that it gives.
    static <T> Decoder<T> decoder(Class<T> type) {
        Decoder<?> known = DECODERS.get(type);
        return (Decoder<T>)
                (known != null ? known : DECODERS.computeIfAbsent(type, it -> bytes -> MAPPER.readValue(bytes, it)));
    }

    static byte[] encode(String key, Object value) {
        try {
            return MAPPER.writeValueAsBytes(value);
        } catch (IOException cause) {
            throw new InvalidException(
                    "the value for " + Keys.quoted(key) + " has no JSON form; encode it yourself, and use put", cause);
        }
    }
}
