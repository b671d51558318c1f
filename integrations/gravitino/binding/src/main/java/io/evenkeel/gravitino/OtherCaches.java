package io.evenkeel.gravitino;

import com.github.benmanes.caffeine.cache.Cache;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Optional;
import java.util.function.Function;
import org.apache.gravitino.Entity;
import org.apache.gravitino.EntityStore;
import org.apache.gravitino.GravitinoEnv;
import org.apache.gravitino.MetadataObject;
import org.apache.gravitino.NameIdentifier;
import org.apache.gravitino.authorization.AuthorizationRequestContext;
import org.apache.gravitino.authorization.SecurableObject;
import org.apache.gravitino.cache.GravitinoCache;
import org.apache.gravitino.cache.NoOpsGravitinoCache;
import org.apache.gravitino.catalog.CatalogManager;
import org.apache.gravitino.catalog.CatalogManager.CatalogWrapper;
import org.apache.gravitino.connector.BaseCatalog;
import org.apache.gravitino.exceptions.NoSuchEntityException;
import org.apache.gravitino.meta.CatalogEntity;
import org.apache.gravitino.server.authorization.jcasbin.JcasbinAuthorizationLookups;
import org.apache.gravitino.server.authorization.jcasbin.JcasbinAuthorizer;
import org.apache.gravitino.storage.relational.po.auth.OwnerInfo;

/** Makes the catalogs' cache and the authorizer's follow the entity cache. Neither has a hook, so fields are replaced. */
final class OtherCaches {
    private OtherCaches() {}

    static void follow(GravitinoEnv gravitino, Step step, Entries entries) throws ReflectiveOperationException {
        CatalogManager catalogs = gravitino.catalogManager();
        field(CatalogManager.class, "catalogCache")
                .set(catalogs, checked(catalogs.getCatalogCache(), gravitino.entityStore()));
        if (gravitino.gravitinoAuthorizer() instanceof JcasbinAuthorizer authorizer) {
            field(JcasbinAuthorizer.class, "lookups").set(authorizer, lookups(entries));
            // A role that is merely missing would be loaded on top of its old policies.
            doubtAfterReset(step, authorizer, "loadedRoles", Optional.of(Long.MIN_VALUE));
            doubtAfterReset(step, authorizer, "userRoleCache", Optional.empty());
            doubtAfterReset(step, authorizer, "groupRoleCache", Optional.empty());
        }
    }

    /** An id then comes from the entity cache each time. */
    private static JcasbinAuthorizationLookups lookups(Entries entries) {
        return new JcasbinAuthorizationLookups(new NoOpsGravitinoCache<>(), owners(entries)) {
            @Override
            public Optional<Long> resolveMetadataId(
                    MetadataObject object, String metalake, AuthorizationRequestContext request) {
                // A role keeps its objects' ids, and those that the request remembers may be older than the role.
                boolean isOfRole = object instanceof SecurableObject;
                return super.resolveMetadataId(
                        object, metalake, isOfRole ? new AuthorizationRequestContext() : request);
            }
        };
    }

    private static void doubtAfterReset(Step step, JcasbinAuthorizer authorizer, String name, Optional<?> outdated)
            throws ReflectiveOperationException {
        Field field = field(JcasbinAuthorizer.class, name);
        Object cache = field.get(authorizer);
        SinceReset current = new SinceReset();
        step.client.listen(current);
        field.set(authorizer, proxy(GravitinoCache.class, (proxy, method, arguments) -> {
            Object answer = pass(cache, method, arguments);
            if (method.getName().equals("put")) {
                current.loaded(arguments[0]);
            }
            boolean isOutdated = method.getName().equals("getIfPresent")
                    && !current.lookUp(arguments[0])
                    && ((Optional<?>) answer).isPresent();
            return isOutdated ? outdated : answer;
        }));
    }

    @SuppressWarnings("unchecked")
    private static Object checked(Cache<NameIdentifier, CatalogWrapper> cache, EntityStore store) {
        Products<NameIdentifier, CatalogWrapper, CatalogEntity> catalogs =
                new Products<>(cache, ident -> entity(store, ident), wrapper -> Optional.ofNullable(wrapper.catalog())
                        .map(BaseCatalog::entity));
        return proxy(Cache.class, (proxy, method, arguments) -> {
            if (method.getName().equals("get")) {
                return catalogs.get(
                        (NameIdentifier) arguments[0], (Function<NameIdentifier, CatalogWrapper>) arguments[1]);
            }
            // Gravitino's own poll hears of a change seconds later, and would close the catalog that already has it.
            boolean isNeedless =
                    method.getName().equals("invalidate") && catalogs.isCurrent((NameIdentifier) arguments[0]);
            return isNeedless ? null : pass(cache, method, arguments);
        });
    }

    private static Optional<CatalogEntity> entity(EntityStore store, NameIdentifier ident) {
        try {
            return Optional.of(store.get(ident, Entity.EntityType.CATALOG, CatalogEntity.class));
        } catch (NoSuchEntityException absent) {
            return Optional.empty();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static GravitinoCache<Long, Optional<OwnerInfo>> owners(Entries entries) {
        return new NoOpsGravitinoCache<>() {
            @Override
            @SuppressWarnings("unchecked")
            public Optional<OwnerInfo> get(Long objectId, Function<Long, Optional<OwnerInfo>> loader) {
                return (Optional<OwnerInfo>) entries.owner(objectId, () -> loader.apply(objectId));
            }
        };
    }

    private static Object proxy(Class<?> type, InvocationHandler handler) {
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler);
    }

    private static Object pass(Object target, Method method, Object[] arguments) throws Throwable {
        try {
            return method.invoke(target, arguments);
        } catch (InvocationTargetException failure) {
            throw failure.getCause();
        }
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
