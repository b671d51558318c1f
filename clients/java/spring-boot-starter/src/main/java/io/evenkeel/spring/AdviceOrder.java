package io.evenkeel.spring;

import java.lang.reflect.Method;
import org.springframework.aop.Advisor;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.cache.interceptor.BeanFactoryCacheOperationSourceAdvisor;
import org.springframework.transaction.interceptor.BeanFactoryTransactionAttributeSourceAdvisor;

/**
 * Moves a method's evictions inside its own transaction. In a Boot application the cache advice is usually outermost,
 * so they would follow the commit. Reads stay where they are, so that a hit opens no transaction.
 */
final class AdviceOrder implements BeanPostProcessor {
    private final ConfigurableBeanFactory beans;

    AdviceOrder(ConfigurableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof Advised proxy && !proxy.isFrozen()) {
            int caching = indexOf(proxy, BeanFactoryCacheOperationSourceAdvisor.class);
            int transactional = indexOf(proxy, BeanFactoryTransactionAttributeSourceAdvisor.class);
            if (caching >= 0) {
                // So that it is destroyed before the client is, and can evict until then.
                beans.registerDependentBean("cacheManager", name);
            }
            if (caching >= 0
                    && caching < transactional
                    && proxy.getAdvisors()[caching] instanceof PointcutAdvisor whole
                    && whole.getAdvice() instanceof EvenkeelCacheInterceptor interceptor) {
                proxy.addAdvisor(transactional + 1, part(whole, interceptor, true));
                proxy.replaceAdvisor(whole, part(whole, interceptor, false));
            }
        }
        return bean;
    }

    private static int indexOf(Advised proxy, Class<? extends Advisor> type) {
        Advisor[] advisors = proxy.getAdvisors();
        for (int at = 0; at < advisors.length; at++) {
            if (type.isInstance(advisors[at])) {
                return at;
            }
        }
        return -1;
    }

    private static Advisor part(PointcutAdvisor whole, EvenkeelCacheInterceptor interceptor, boolean evicts) {
        StaticMethodMatcherPointcut methods = new StaticMethodMatcherPointcut() {
            @Override
            public boolean matches(Method method, Class<?> targetClass) {
                return whole.getPointcut().getMethodMatcher().matches(method, targetClass)
                        && interceptor.evictsEagerly(method, targetClass) == evicts;
            }
        };
        return new DefaultPointcutAdvisor(methods, interceptor);
    }
}
