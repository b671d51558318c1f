package io.evenkeel.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.ZoneId;
import java.time.temporal.TemporalAccessor;
import java.time.temporal.TemporalAmount;
import java.util.Arrays;
import java.util.Currency;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.cache.interceptor.SimpleKey;
import org.springframework.util.DigestUtils;
import org.springframework.util.ObjectUtils;
import org.springframework.util.ReflectionUtils;

/**
 * The names that caches and their keys have in the store.
 *
 * <p>Equal keys must have the same text in every JVM and every release, or an eviction would miss. Unequal keys may
 * share one: they then displace each other, since a hit also compares the keys themselves.
 */
final class CacheKeys {
    static final String ROOT = "cache/";

    private static final int MOST_KEY_BYTES = 1024;
    private static final int MOST_NAME_BYTES = 256;
    private static final Set<Class<?>> PRINTED = Set.of(
            String.class,
            Long.class,
            Integer.class,
            Short.class,
            Byte.class,
            Boolean.class,
            Character.class,
            BigInteger.class,
            BigDecimal.class,
            UUID.class,
            Locale.class,
            Currency.class);
    /** It has no accessor, and its {@code toString} trusts those of its parts. */
    private static final Field SIMPLE_KEY_PARTS = requireNonNull(ReflectionUtils.findField(SimpleKey.class, "params"));

    private static final ClassValue<List<Method>> RECORD_PARTS = new ClassValue<>() {
        @Override
        protected List<Method> computeValue(Class<?> type) {
            // The compiler's own equals is final. Another may hold records equal whose parts differ.
            Method equals = requireNonNull(ReflectionUtils.findMethod(type, "equals", Object.class));
            if (!Modifier.isFinal(equals.getModifiers())) {
                throw refusal(type);
            }
            List<Method> accessors = Stream.of(type.getRecordComponents())
                    .map(RecordComponent::getAccessor)
                    .toList();
            accessors.forEach(ReflectionUtils::makeAccessible);
            return accessors;
        }
    };

    static {
        ReflectionUtils.makeAccessible(SIMPLE_KEY_PARTS);
    }

    private CacheKeys() {}

    static String prefixOf(String cacheName) {
        return fitted(ROOT, cacheName.replace("%", "%25").replace("/", "%2F"), MOST_NAME_BYTES) + "/";
    }

    /** The prefix of the cache that a key of the store belongs to, if it could be any cache's. */
    static @Nullable String prefixIn(String storeKey) {
        int end = storeKey.startsWith(ROOT) ? storeKey.indexOf('/', ROOT.length()) : -1;
        return end < 0 ? null : storeKey.substring(0, end + 1);
    }

    static String storeKey(String prefix, Object key) {
        return fitted(prefix, text(key), MOST_KEY_BYTES);
    }

    private static String text(@Nullable Object key) {
        if (key == null || PRINTED.contains(key.getClass())) {
            return String.valueOf(key);
        } else if (key.getClass() == SimpleKey.class) {
            return text(ReflectionUtils.getField(SIMPLE_KEY_PARTS, key));
        } else if (key instanceof Enum<?> constant) {
            return constant.name();
        } else if (key instanceof Double || key instanceof Float) {
            // Their decimal forms differ between releases of Java.
            return Double.toHexString(((Number) key).doubleValue());
        } else if (isTime(key)) {
            return key.toString();
        } else if (key instanceof Date date) {
            return millis(date);
        } else if (key instanceof Class<?> type) {
            return type.getName();
        } else if (key instanceof Optional<?> optional) {
            return text(optional.orElse(null));
        }
        return compoundText(key);
    }

    private static String compoundText(Object key) {
        if (key.getClass().isArray()) {
            return inOrder(ObjectUtils.toObjectArray(key));
        } else if (key instanceof List<?> list) {
            return inOrder(list.toArray());
        } else if (key instanceof Set<?> set) {
            return set.stream().map(CacheKeys::text).sorted().collect(joining("/"));
        } else if (key instanceof Map<?, ?> map) {
            return map.entrySet().stream()
                    .map(entry -> text(entry.getKey()) + "=" + text(entry.getValue()))
                    .sorted()
                    .collect(joining("/"));
        } else if (key instanceof Record) {
            return inOrder(RECORD_PARTS.get(key.getClass()).stream()
                    .map(accessor -> ReflectionUtils.invokeMethod(accessor, key))
                    .toArray());
        }
        throw refusal(key.getClass());
    }

    private static String inOrder(Object[] parts) {
        return Arrays.stream(parts).map(CacheKeys::text).collect(joining("/"));
    }

    private static boolean isTime(Object key) {
        return (key instanceof TemporalAccessor || key instanceof TemporalAmount || key instanceof ZoneId)
                && key.getClass().getPackageName().equals("java.time");
    }

    @SuppressWarnings("JavaUtilDate")
    private static String millis(Date date) {
        return Long.toString(date.getTime());
    }

    /** Text that the store would refuse is replaced by its digest. */
    private static String fitted(String prefix, String text, int mostBytes) {
        String whole = prefix + text;
        boolean isShort = whole.length() * 3L <= mostBytes || whole.getBytes(UTF_8).length <= mostBytes;
        return isShort && isPrintable(text) ? whole : prefix + "#" + DigestUtils.md5DigestAsHex(text.getBytes(UTF_8));
    }

    private static boolean isPrintable(String text) {
        for (int at = 0; at < text.length(); ) {
            int point = text.codePointAt(at);
            if (Character.isISOControl(point) || Character.getType(point) == Character.SURROGATE) {
                return false;
            }
            at += Character.charCount(point);
        }
        return true;
    }

    private static IllegalArgumentException refusal(Class<?> type) {
        return new IllegalArgumentException(
                "a cache key has a " + type.getName() + ", which has no text form that is"
                        + " the same on every instance, so it could not be evicted there; name its fields, as in"
                        + " key = \"#plan.id\", or use strings, numbers, enums, UUIDs, times, and lists or plain records of them");
    }
}
