package io.evenkeel.spring;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The classes that Boot 3 and Boot 4 keep in different packages. One jar serves both, so it links to neither. */
final class MovedClasses {
    private MovedClasses() {}

    static Optional<Class<?>> connectionDetails() {
        return either("jdbc.autoconfigure", "autoconfigure.jdbc", "JdbcConnectionDetails");
    }

    static Optional<Class<?>> healthClass(String name) {
        return either("health.contributor", "actuate.health", name);
    }

    static @Nullable Object call(Class<?> type, @Nullable Object target, String name) {
        return ReflectionUtils.invokeMethod(method(type, name), target);
    }

    static Method method(Class<?> type, String name, Class<?>... parameters) {
        return requireNonNull(ReflectionUtils.findMethod(type, name, parameters), name);
    }

    private static Optional<Class<?>> either(String inBoot4, String inBoot3, String name) {
        return find(inBoot4, name).or(() -> find(inBoot3, name));
    }

    private static Optional<Class<?>> find(String place, String name) {
        String whole = "org.springframework.boot." + place + "." + name;
        ClassLoader loader = MovedClasses.class.getClassLoader();
        return ClassUtils.isPresent(whole, loader)
                ? Optional.of(ClassUtils.resolveClassName(whole, loader))
                : Optional.empty();
    }
}
