package io.evenkeel.spring;

import static java.util.Objects.requireNonNull;

import io.evenkeel.Evenkeel;
import io.evenkeel.Status;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.LinkedHashMap;
import java.util.Map;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.util.ReflectionUtils;

/** Adds the {@code evenkeel} health indicator, for whichever Boot is present. */
final class HealthRegistrar implements ImportBeanDefinitionRegistrar {
    private static final String BEAN = "evenkeelHealthIndicator";

    private final Environment environment;
    private final BeanFactory beans;

    HealthRegistrar(Environment environment, BeanFactory beans) {
        this.environment = environment;
        this.beans = beans;
    }

    @Override
    public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
        boolean byDefault = environment.getProperty("management.health.defaults.enabled", Boolean.class, true);
        if (environment.getProperty("management.health.evenkeel.enabled", Boolean.class, byDefault)
                && !registry.containsBeanDefinition(BEAN)) {
            MovedClasses.healthClass("HealthIndicator")
                    .ifPresent(type -> registry.registerBeanDefinition(BEAN, definition(type)));
        }
    }

    private <T> RootBeanDefinition definition(Class<T> type) {
        return new RootBeanDefinition(type, () -> type.cast(indicator(type, beans.getBean(Evenkeel.class))));
    }

    @SuppressWarnings("ReferenceEquality")
    private static Object indicator(Class<?> type, Evenkeel keel) {
        InvocationHandler handler = (proxy, method, args) -> {
            if (method.isDefault()) {
                return InvocationHandler.invokeDefault(proxy, method, args);
            }
            return switch (method.getName()) {
                case "equals" -> proxy == args[0];
                case "hashCode" -> System.identityHashCode(proxy);
                case "toString" -> BEAN;
                default -> health(keel.status());
            };
        };
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler);
    }

    private static Object health(Status status) {
        Map<String, Object> details = new LinkedHashMap<>();
        details.put("version", status.version().toString());
        details.put("validForMillis", status.validFor().toMillis());
        status.error().ifPresent(error -> details.put("error", error));

        Class<?> health = MovedClasses.healthClass("Health").orElseThrow();
        Object builder = requireNonNull(MovedClasses.call(health, null, status.isInStep() ? "up" : "down"));
        ReflectionUtils.invokeMethod(
                MovedClasses.method(builder.getClass(), "withDetails", Map.class), builder, details);
        return requireNonNull(MovedClasses.call(builder.getClass(), builder, "build"));
    }
}
