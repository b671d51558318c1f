package io.evenkeel.spring;

import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.springframework.util.StringUtils;

/** Each cache's size and expiry, from specs in Caffeine's form. */
final class CacheSpecs {
    private static final String DEFAULTS = "maximumSize=10000,expireAfterWrite=1h";
    private static final Set<String> OPTIONS = new TreeSet<>(Set.of(
            "initialCapacity", "maximumSize", "expireAfterWrite", "expireAfterAccess", "softValues", "recordStats"));

    private final String common;
    private final Map<String, String> byCache;

    CacheSpecs(String common, Map<String, String> byCache) {
        this.common = common;
        this.byCache = byCache;
        check("spring.cache.caffeine.spec", common);
        byCache.forEach((name, spec) -> check("evenkeel.cache.specs." + name, spec));
    }

    Caffeine<Object, Object> builderFor(String cacheName) {
        Map<String, String> options = options(DEFAULTS);
        options.putAll(options(common));
        options.putAll(options(byCache.getOrDefault(cacheName, "")));
        return Caffeine.from(String.join(",", options.values()));
    }

    private static void check(String property, String spec) {
        String remedy = "; write it like " + DEFAULTS + ", with any of " + String.join(", ", OPTIONS);
        for (String option : options(spec).keySet()) {
            if (!OPTIONS.contains(option)) {
                throw new IllegalArgumentException(property + " has " + option + ", which Evenkeel lacks" + remedy);
            }
        }
        try {
            Caffeine.from(spec).build().cleanUp();
        } catch (IllegalArgumentException | IllegalStateException cause) {
            throw new IllegalArgumentException(property + " is malformed (" + cause.getMessage() + ")" + remedy);
        }
    }

    private static Map<String, String> options(String spec) {
        Map<String, String> options = new LinkedHashMap<>();
        for (String option : StringUtils.tokenizeToStringArray(spec, ",")) {
            options.put(option.split("=", 2)[0].strip(), option);
        }
        return options;
    }
}
