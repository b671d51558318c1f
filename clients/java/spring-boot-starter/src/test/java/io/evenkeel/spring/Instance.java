package io.evenkeel.spring;

import static org.assertj.core.api.Assertions.assertThat;

import io.evenkeel.Evenkeel;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionTemplate;

/** One running instance of an application that has the starter on its class path. */
final class Instance implements AutoCloseable {
    private static final String JPA = String.join(
            ",",
            "org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration",
            "org.springframework.boot.autoconfigure.data.jpa.JpaRepositoriesAutoConfiguration",
            "org.springframework.boot.hibernate.autoconfigure.HibernateJpaAutoConfiguration",
            "org.springframework.boot.data.jpa.autoconfigure.DataJpaRepositoriesAutoConfiguration");

    final ConfigurableApplicationContext context;
    final Plans plans;

    private Instance(ConfigurableApplicationContext context) {
        this.context = context;
        plans = context.getBean(Plans.class);
    }

    /** Each property is {@code NAME=VALUE}, or a bare name to leave it unset. */
    static Instance on(Database database, String... properties) {
        return on(database, List.of(), properties);
    }

    static Instance on(Database database, List<Class<?>> beans, String... properties) {
        Map<String, Object> all = new LinkedHashMap<>(Map.of(
                "spring.datasource.url", database.url(),
                "spring.datasource.username", Database.USER,
                "spring.datasource.password", Database.PASSWORD,
                "spring.datasource.hikari.minimum-idle", "1",
                "spring.autoconfigure.exclude", JPA,
                "spring.main.web-application-type", "none",
                "spring.main.banner-mode", "off",
                "server.address", "127.0.0.1",
                "server.port", "0"));
        for (String property : properties) {
            String[] parts = property.split("=", 2);
            all.compute(parts[0], (name, old) -> parts.length == 2 ? parts[1] : null);
        }
        List<Class<?>> sources = new ArrayList<>(beans);
        sources.add(Application.class);
        SpringApplication application = new SpringApplication(sources.toArray(Class<?>[]::new));
        application.setDefaultProperties(all);
        return new Instance(application.run());
    }

    Evenkeel keel() {
        return context.getBean(Evenkeel.class);
    }

    /** Its plans, once it has heard of all that is committed. */
    Plans caughtUp() {
        assertThat(keel().catchUp()).isTrue();
        return plans;
    }

    CacheManager caches() {
        return context.getBean(CacheManager.class);
    }

    Cache cache() {
        return caches().getCache("plans");
    }

    TransactionTemplate transaction() {
        return new TransactionTemplate(context.getBean(PlatformTransactionManager.class));
    }

    void inTransaction(Consumer<TransactionStatus> work) {
        transaction().executeWithoutResult(work);
    }

    /** Checks that the cache gives this name with no read of the database. */
    void assertCached(int id, String name) {
        int reads = plans.reads();
        assertThat(plans.name(id)).isEqualTo(name);
        assertThat(plans.reads()).as("reads of the database").isEqualTo(reads);
    }

    HttpResponse<String> get(String path) {
        URI uri = URI.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + path);
        try {
            return HttpClient.newHttpClient()
                    .send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    @Override
    public void close() {
        context.close();
    }

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    @EnableCaching
    @Import(Plans.class)
    static class Application {}
}
