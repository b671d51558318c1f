package io.evenkeel.example;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.EnableCaching;

/** An ordinary cached application. Only its pom names Evenkeel. */
@SpringBootApplication
@EnableCaching
public class PlansApplication {
    public static void main(String[] args) {
        SpringApplication.run(PlansApplication.class, args);
    }
}
