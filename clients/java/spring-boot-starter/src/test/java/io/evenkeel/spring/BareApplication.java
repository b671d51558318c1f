package io.evenkeel.spring;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;

/** An application with none of the starter's optional dependencies. */
@EnableAutoConfiguration
@EnableCaching
public class BareApplication {
    private int loads;

    public static void main(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(BareApplication.class, arguments)) {
            BareApplication application = context.getBean(BareApplication.class);
            String before = application.load() + " " + application.load();
            application.evict();
            System.out.println("loads: " + before + " " + application.load());
        }
    }

    @Cacheable("loads")
    public int load() {
        return ++loads;
    }

    @CacheEvict("loads")
    public void evict() {}
}
