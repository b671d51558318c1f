package io.evenkeel.spring;

import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.springframework.cache.annotation.CacheConfig;
import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.CachePut;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.cache.annotation.Caching;
import org.springframework.dao.support.DataAccessUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import reactor.core.publisher.Mono;

/** An application's service, which knows nothing of Evenkeel. {@code then} runs after a method's read or write. */
@CacheConfig(cacheNames = "plans")
public class Plans {
    public record Plan(int id, String name) {}

    private final JdbcTemplate sql;
    private final AtomicInteger reads = new AtomicInteger();

    Plans(JdbcTemplate sql) {
        this.sql = sql;
    }

    public int reads() {
        return reads.get();
    }

    public String read(int id) {
        reads.incrementAndGet();
        return DataAccessUtils.singleResult(sql.queryForList("SELECT name FROM plans WHERE id = ?", String.class, id));
    }

    public void write(int id, String name) {
        if (sql.update("UPDATE plans SET name = ? WHERE id = ?", name, id) == 0) {
            sql.update("INSERT INTO plans VALUES (?, ?)", id, name);
        }
    }

    @Cacheable
    public String name(int id) {
        return read(id);
    }

    @Cacheable(key = "#id")
    public String name(int id, Runnable then) {
        return readThen(id, then);
    }

    @Cacheable(key = "#id", cacheManager = "cacheManager")
    public String nameFromNamedManager(int id, Runnable then) {
        return readThen(id, then);
    }

    @Cacheable(key = "#id", sync = true)
    public String nameInSync(int id, Runnable then) {
        return readThen(id, then);
    }

    @Cacheable(key = "#id")
    public CompletableFuture<String> nameLater(int id, Runnable then) {
        return Waits.inBackground(() -> readThen(id, then));
    }

    @Cacheable(key = "#id", sync = true)
    public CompletableFuture<String> nameLaterInSync(int id, Runnable then) {
        return Waits.inBackground(() -> readThen(id, then));
    }

    @Cacheable(key = "#id")
    public Mono<String> nameAsMono(int id, Runnable then) {
        return Mono.fromFuture(() -> Waits.inBackground(() -> readThen(id, then)));
    }

    @Cacheable
    public Optional<String> nameIfAny(int id) {
        return Optional.ofNullable(read(id));
    }

    @Cacheable(unless = "#result == null")
    public String nameUnlessAbsent(int id) {
        return read(id);
    }

    @Cacheable
    @Transactional(readOnly = true)
    public String nameInOwnTransaction(int id) {
        return read(id);
    }

    @Cacheable(cacheNames = "anything", key = "#key")
    public String anything(Object key, Supplier<String> loader) {
        return loader.get();
    }

    @CacheEvict(cacheNames = "anything", key = "#key")
    public void evictAnything(Object key, Runnable body) {
        body.run();
    }

    @Transactional
    @CacheEvict(key = "#id")
    public void rename(int id, String name) {
        write(id, name);
    }

    @Transactional
    @CacheEvict(key = "#id")
    public void rename(int id, String name, Runnable then) {
        write(id, name);
        then.run();
    }

    @Transactional
    @CacheEvict(key = "#id")
    public void renameAndThrowChecked(int id, String name) throws IOException {
        write(id, name);
        throw new IOException("Spring commits after a checked exception");
    }

    @Transactional
    @CachePut(key = "#result.id")
    public Plan save(int id, String name, Runnable then) {
        write(id, name);
        then.run();
        return new Plan(id, name);
    }

    @CachePut(key = "#result.id")
    public Plan saveUntransacted(int id, String name, Runnable then) {
        write(id, name);
        then.run();
        return new Plan(id, name);
    }

    @CachePut(key = "#id")
    public String put(int id, String name, Runnable then) {
        write(id, name);
        then.run();
        return name;
    }

    @CacheEvict(key = "#id")
    public void evictAfter(int id, Runnable body) {
        body.run();
    }

    @CacheEvict(key = "#id", beforeInvocation = true)
    public void evictBefore(int id, Runnable body) {
        body.run();
    }

    @CacheEvict(key = "#id", condition = "#isWanted")
    public void evictIf(int id, boolean isWanted) {}

    @CacheEvict(key = "#id")
    public CompletableFuture<String> evictWhenDone(int id, CompletableFuture<String> work) {
        return work;
    }

    @CacheEvict(key = "#id")
    public Mono<String> renameAsMono(int id, String name) {
        return Mono.fromCallable(() -> {
            write(id, name);
            return name;
        });
    }

    @CacheEvict(allEntries = true)
    public void evictAll(Runnable body) {
        body.run();
    }

    @Caching(evict = {@CacheEvict(cacheNames = "anything", key = "#id"), @CacheEvict(key = "#id")})
    public void evictBoth(int id, Runnable body) {
        body.run();
    }

    private String readThen(int id, Runnable then) {
        String name = read(id);
        then.run();
        return name;
    }
}
