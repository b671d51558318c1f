package io.evenkeel.spring;

import io.evenkeel.Evenkeel;
import io.evenkeel.Registration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;

/** The application's caches. Given no names, it makes each when it is first asked for. */
final class EvenkeelCacheManager implements CacheManager, AutoCloseable {
    final Transactions transactions;
    final Evictor evictor;
    private final Contents contents;
    private final Registration listening;
    private final CacheSpecs specs;
    private final boolean isFixed;
    private final Map<String, EvenkeelCache> caches = new ConcurrentHashMap<>();
    private final List<Consumer<EvenkeelCache>> observers = new ArrayList<>();

    EvenkeelCacheManager(Evenkeel keel, @Nullable StoreDatabase database, CacheSpecs specs, List<String> names) {
        this.specs = specs;
        contents = new Contents(keel);
        listening = keel.listen(contents);
        evictor = new Evictor(keel, contents);
        transactions = new Transactions(contents, evictor, database);
        isFixed = !names.isEmpty();
        names.forEach(this::create);
    }

    @Override
    public @Nullable Cache getCache(String name) {
        Cache cache = caches.get(name);
        return cache != null || isFixed ? cache : create(name);
    }

    @Override
    public Collection<String> getCacheNames() {
        return Collections.unmodifiableSet(caches.keySet());
    }

    /** Gives {@code observer} each cache, present or future. */
    synchronized void observe(Consumer<EvenkeelCache> observer) {
        observers.add(observer);
        caches.values().forEach(observer);
    }

    /** Nothing drops values once the listener has gone, so there must be none. */
    @Override
    public void close() {
        contents.close();
        listening.close();
        evictor.close();
    }

    private synchronized EvenkeelCache create(String name) {
        EvenkeelCache present = caches.get(name);
        if (present != null) {
            return present;
        }
        Shelf shelf = contents.shelf(CacheKeys.prefixOf(name), specs.builderFor(name));
        EvenkeelCache cache = new EvenkeelCache(name, shelf, contents, transactions, evictor);
        caches.put(name, cache);
        observers.forEach(observer -> observer.accept(cache));
        return cache;
    }
}
