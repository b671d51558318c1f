package io.evenkeel.example;

import java.util.Optional;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

@Service
public class Plans {
    private final JdbcClient sql;

    Plans(JdbcClient sql) {
        this.sql = sql;
    }

    @Cacheable("plans")
    public Optional<String> name(long id) {
        return sql.sql("SELECT name FROM plans WHERE id = ?")
                .param(id)
                .query(String.class)
                .optional();
    }

    @Transactional
    @CacheEvict(cacheNames = "plans", key = "#id")
    public void rename(long id, String name) {
        sql.sql("INSERT INTO plans VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET name = excluded.name")
                .params(id, name)
                .update();
    }
}
