package io.evenkeel.spring;

import static java.util.Objects.requireNonNull;

import io.evenkeel.EvenkeelException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.cache.Cache;
import org.springframework.cache.interceptor.CacheEvictOperation;
import org.springframework.cache.interceptor.CacheInterceptor;
import org.springframework.cache.interceptor.CacheOperation;
import org.springframework.cache.interceptor.CacheOperationInvocationContext;
import org.springframework.cache.interceptor.CacheOperationInvoker;
import org.springframework.cache.interceptor.CacheResolver;
import org.springframework.cache.interceptor.CacheableOperation;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;

/**
 * Spring's interceptor, made to tell a cache what its interface cannot: which call a put belongs to, whether that is a
 * fill or a write, and what a method will evict before it runs. It works with any resolver.
 */
@SuppressWarnings("serial")
final class EvenkeelCacheInterceptor extends CacheInterceptor {
    private final BeanFactory beans;
    /** Carries a call from {@link #execute} to {@link #getCaches}. */
    @SuppressWarnings("ThreadLocalUsage")
    private final ThreadLocal<EvictingCall> running = new ThreadLocal<>();
    /** Spring ignores annotations until all beans exist. That suits a new cache, but other instances' are full. */
    private final Set<String> evictedDuringStart = ConcurrentHashMap.newKeySet();

    private volatile @Nullable EvenkeelCacheManager manager;

    EvenkeelCacheInterceptor(CacheInterceptor original, BeanFactory beans) {
        this.beans = beans;
        configure(original::getErrorHandler, original::getKeyGenerator, original::getCacheResolver, null);
        setCacheOperationSource(original.getCacheOperationSource());
        setBeanFactory(beans);
    }

    /** Whether the method evicts, and has done or begun its work when it returns. */
    boolean evictsEagerly(Method method, Class<?> targetClass) {
        return !evictionsOf(method, targetClass).isEmpty() && !isLazy(method);
    }

    @Override
    public void afterSingletonsInstantiated() {
        super.afterSingletonsInstantiated();
        // An application's test may have replaced the manager with a mock.
        EvenkeelCacheManager ready =
                beans.getBeanProvider(EvenkeelCacheManager.class).getIfAvailable();
        if (ready == null) {
            return;
        }
        manager = ready;
        for (String name : evictedDuringStart) {
            Cache cache = ready.getCache(name);
            if (cache != null) {
                cache.clear();
            }
        }
    }

    @Override
    protected @Nullable Object execute(CacheOperationInvoker invoker, Object target, Method method, Object[] args) {
        Class<?> targetClass = AopProxyUtils.ultimateTargetClass(target);
        List<CacheOperation> operations = evictionsOf(method, targetClass);
        EvenkeelCacheManager ready = manager;
        if (operations.isEmpty() || ready == null) {
            operations.forEach(operation -> evictedDuringStart.addAll(operation.getCacheNames()));
            return super.execute(invoker, target, method, args);
        }
        EvictingCall outer = running.get();
        EvictingCall call = new EvictingCall(ready.transactions, ready.evictor);
        running.set(call);
        try {
            if (!isLazy(method)) {
                foresee(call, operations, target, targetClass, method, args);
            }
            return run(call, invoker, target, method, args);
        } finally {
            if (outer == null) {
                running.remove();
            } else {
                running.set(outer);
            }
        }
    }

    @Override
    protected Collection<? extends Cache> getCaches(
            CacheOperationInvocationContext<CacheOperation> context, CacheResolver resolver) {
        Collection<? extends Cache> resolved = super.getCaches(context, resolver);
        List<Cache> caches = new ArrayList<>(resolved.size());
        for (Cache cache : resolved) {
            caches.add(cache instanceof EvenkeelCache own ? forOneCall(own, context.getOperation()) : cache);
        }
        return caches;
    }

    private Cache forOneCall(EvenkeelCache cache, CacheOperation operation) {
        if (operation instanceof CacheableOperation) {
            return new FillingCache(cache);
        }
        EvictingCall call = running.get();
        return call == null ? cache : new EvictingCache(cache, call);
    }

    private void foresee(
            EvictingCall call,
            List<CacheOperation> operations,
            Object target,
            Class<?> targetClass,
            Method method,
            Object[] args) {
        List<Cache> caches = new ArrayList<>();
        for (CacheOperation operation : operations) {
            caches.addAll(
                    new Foresight(getCacheOperationMetadata(operation, method, targetClass), args, target).evict());
        }
        try {
            call.begin();
        } catch (EvenkeelException failure) {
            getErrorHandler().handleCacheClearError(failure, caches.get(0));
        }
    }

    private @Nullable Object run(
            EvictingCall call, CacheOperationInvoker invoker, Object target, Method method, Object[] args) {
        Object result;
        try {
            result = super.execute(invoker, target, method, args);
        } catch (RuntimeException | Error failure) {
            // It may have written before it threw.
            call.end(null);
            throw failure;
        }
        return call.end(result);
    }

    private List<CacheOperation> evictionsOf(Method method, Class<?> targetClass) {
        Collection<CacheOperation> all =
                requireNonNull(getCacheOperationSource()).getCacheOperations(method, targetClass);
        List<CacheOperation> evictions = new ArrayList<>();
        if (all != null) {
            for (CacheOperation operation : all) {
                if (!(operation instanceof CacheableOperation)) {
                    evictions.add(operation);
                }
            }
        }
        return evictions;
    }

    private static boolean isLazy(Method method) {
        Class<?> type = method.getReturnType();
        return KotlinDetector.isSuspendingFunction(method)
                || (!CompletionStage.class.isAssignableFrom(type)
                        && ReactiveAdapterRegistry.getSharedInstance().getAdapter(type) != null);
    }

    /** An operation, worked out from the arguments alone. Spring works it out again afterwards, and both count. */
    private final class Foresight extends CacheOperationContext {
        Foresight(CacheOperationMetadata metadata, Object[] args, Object target) {
            super(metadata, args, target);
        }

        /** Returns the operation's caches. */
        Collection<? extends Cache> evict() {
            CacheOperation operation = getOperation();
            boolean isWhole = operation instanceof CacheEvictOperation evict && evict.isCacheWide();
            boolean isAtOnce = operation instanceof CacheEvictOperation evict && evict.isBeforeInvocation();
            Object key = keyIfKnown(isWhole);
            for (Cache cache : getCaches()) {
                if (key != null && cache instanceof EvictingCache) {
                    if (isWhole) {
                        doClear(cache, isAtOnce);
                    } else {
                        doEvict(cache, key, isAtOnce);
                    }
                }
            }
            return getCaches();
        }

        private @Nullable Object keyIfKnown(boolean isWhole) {
            if (getOperation().getCondition().contains("#result")
                    || getOperation().getKey().contains("#result")) {
                return null;
            }
            try {
                return !isConditionPassing(null) ? null : isWhole ? "" : generateKey(null);
            } catch (RuntimeException tooEarly) {
                // The method may set what the expression needs. If it does not, Spring reports that.
                return null;
            }
        }
    }
}
