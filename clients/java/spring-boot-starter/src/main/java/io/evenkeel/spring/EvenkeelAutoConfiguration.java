package io.evenkeel.spring;

import io.evenkeel.Evenkeel;
import java.util.List;
import javax.sql.DataSource;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.cache.CacheManager;
import org.springframework.cache.interceptor.AbstractCacheResolver;
import org.springframework.cache.interceptor.CacheAspectSupport;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.util.StringUtils;

/**
 * Gives the application an {@link Evenkeel} client, a {@link CacheManager} on it, a health indicator and meters. Each
 * of the first two gives way to a bean of the application's own.
 */
@AutoConfiguration(
        beforeName = {
            "org.springframework.boot.autoconfigure.cache.CacheAutoConfiguration",
            "org.springframework.boot.cache.autoconfigure.CacheAutoConfiguration"
        })
@ConditionalOnProperty(name = "evenkeel.enabled", matchIfMissing = true)
@EnableConfigurationProperties(EvenkeelProperties.class)
@Import(HealthRegistrar.class)
public final class EvenkeelAutoConfiguration {
    EvenkeelAutoConfiguration() {}

    @Bean
    SmartInitializingSingleton evenkeelCacheWarning(
            ObjectProvider<CacheAspectSupport> caching, ObjectProvider<EvenkeelCacheManager> manager) {
        return () -> {
            if (caching.stream().anyMatch(each -> manager.getIfAvailable() == null || usesAnotherManager(each))) {
                LogFactory.getLog(EvenkeelAutoConfiguration.class)
                        .warn("Evenkeel does not keep this application's caches in step, since it has a CacheManager"
                                + " of its own or sets spring.cache.type; remove that to change it");
            }
        };
    }

    /** As one from a {@code CachingConfigurer} does, which need not be a bean. */
    private static boolean usesAnotherManager(CacheAspectSupport caching) {
        return caching.getCacheResolver() instanceof AbstractCacheResolver resolver
                && !(resolver.getCacheManager() instanceof EvenkeelCacheManager);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnMissingBean(Evenkeel.class)
    static class Client {
        @Bean
        ClientFactory evenkeelClientFactory(EvenkeelProperties properties, ApplicationContext context) {
            return new ClientFactory(properties, context);
        }

        /** Flyway refuses a schema that has tables and no history, so Evenkeel's must come after the migrations. */
        @Bean
        @DependsOnDatabaseInitialization
        Evenkeel evenkeel(ClientFactory factory) {
            return factory.start();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnBean(CacheAspectSupport.class)
    @ConditionalOnMissingBean(CacheManager.class)
    @Conditional(NoCacheType.class)
    static class Caches {
        @Bean
        static InfrastructureHooks evenkeelInfrastructureHooks(BeanFactory beans) {
            return new InfrastructureHooks(beans);
        }

        @Bean
        static AdviceOrder evenkeelAdviceOrder(ConfigurableBeanFactory beans) {
            return new AdviceOrder(beans);
        }

        @Bean
        EvenkeelCacheManager cacheManager(
                Evenkeel keel, EvenkeelProperties properties, InfrastructureHooks hooks, ApplicationContext context) {
            Binder binder = Binder.get(context.getEnvironment());
            String spec =
                    binder.bind("spring.cache.caffeine.spec", String.class).orElse("");
            if (spec.isBlank()) {
                OtherCacheSettings.refuseIn(context);
            }
            List<String> names = binder.bind("spring.cache.cache-names", Bindable.listOf(String.class))
                    .orElse(List.of());
            CacheSpecs specs = new CacheSpecs(spec, properties.cache().specs());
            EvenkeelCacheManager manager =
                    new EvenkeelCacheManager(keel, storeDatabase(keel, properties, context), specs, names);
            hooks.tell(manager.transactions);
            return manager;
        }

        private static @Nullable StoreDatabase storeDatabase(
                Evenkeel keel, EvenkeelProperties properties, ApplicationContext context) {
            Boolean isAsked = properties.cache().joinTransactions();
            ClientFactory factory = context.getBeanProvider(ClientFactory.class).getIfAvailable();
            if (isAsked == null ? factory == null || !factory.usesDataSource() : !isAsked) {
                return null;
            }
            DataSource dataSource = context.getBeanProvider(DataSource.class).getIfUnique();
            if (dataSource == null && isAsked != null) {
                throw new IllegalStateException("evenkeel.cache.join-transactions needs to know the data source;"
                        + " define one DataSource bean, or mark one as @Primary");
            }
            // One that routes has other databases than the one that is proved.
            if (dataSource == null || (isAsked == null && dataSource instanceof AbstractRoutingDataSource)) {
                return null;
            }
            return new StoreDatabase(keel, dataSource);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
    static class Requests {
        @Bean
        RequestFilter evenkeelRequestFilter(ObjectProvider<InfrastructureHooks> hooks) {
            return new RequestFilter(hooks.getIfAvailable());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
    static class Metrics {
        @Bean
        Meters evenkeelMeters(Evenkeel keel, ObjectProvider<EvenkeelCacheManager> manager) {
            return new Meters(keel, manager.getIfAvailable());
        }
    }

    static final class NoCacheType implements Condition {
        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return !StringUtils.hasText(context.getEnvironment().getProperty("spring.cache.type"));
        }
    }
}
