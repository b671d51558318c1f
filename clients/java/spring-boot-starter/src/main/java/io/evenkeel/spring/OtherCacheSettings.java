package io.evenkeel.spring;

import java.util.List;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ClassUtils;

/** The ways of setting an expiry that only other cache managers read. To ignore one would keep values for too long. */
final class OtherCacheSettings {
    private static final List<String> PROPERTIES =
            List.of("spring.cache.redis.time-to-live", "spring.cache.jcache.config");
    private static final List<String> BEAN_TYPES = List.of(
            "com.github.benmanes.caffeine.cache.Caffeine",
            "com.github.benmanes.caffeine.cache.CaffeineSpec",
            "org.springframework.boot.autoconfigure.cache.CacheManagerCustomizer",
            "org.springframework.boot.cache.autoconfigure.CacheManagerCustomizer",
            "org.springframework.data.redis.cache.RedisCacheConfiguration");

    private OtherCacheSettings() {}

    static void refuseIn(ApplicationContext context) {
        for (String property : PROPERTIES) {
            if (context.getEnvironment().containsProperty(property)) {
                throw refusal(property);
            }
        }
        ClassLoader loader = context.getClassLoader();
        for (String type : BEAN_TYPES) {
            if (ClassUtils.isPresent(type, loader)
                    && context.getBeanNamesForType(ClassUtils.resolveClassName(type, loader), true, false).length > 0) {
                throw refusal("a " + ClassUtils.getShortName(type) + " bean");
            }
        }
    }

    private static IllegalStateException refusal(String setting) {
        return new IllegalStateException("Evenkeel's caches do not read " + setting + "; give their size and expiry in"
                + " spring.cache.caffeine.spec, such as maximumSize=10000,expireAfterWrite=10m");
    }
}
