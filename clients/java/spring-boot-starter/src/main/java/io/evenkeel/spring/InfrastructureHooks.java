package io.evenkeel.spring;

import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.cache.interceptor.CacheInterceptor;
import org.springframework.core.PriorityOrdered;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;

/** Replaces Spring's cache interceptor, and listens to every transaction manager, the application's own included. */
final class InfrastructureHooks implements BeanPostProcessor, PriorityOrdered, TransactionExecutionListener {
    private final BeanFactory beans;
    /** Transaction managers may be made, and used, before the caches are. */
    private volatile @Nullable Transactions transactions;

    InfrastructureHooks(BeanFactory beans) {
        this.beans = beans;
    }

    void tell(Transactions transactions) {
        this.transactions = transactions;
    }

    @Nullable
    Transactions transactions() {
        return transactions;
    }

    /** Making other post-processors may already make the interceptor. */
    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof ConfigurableTransactionManager manager
                && bean instanceof PlatformTransactionManager
                && !manager.getTransactionExecutionListeners().contains(this)) {
            manager.addListener(this);
        }
        return bean.getClass() == CacheInterceptor.class
                ? new EvenkeelCacheInterceptor((CacheInterceptor) bean, beans)
                : bean;
    }

    @Override
    public void beforeBegin(TransactionExecution execution) {
        Transactions listener = transactions;
        if (listener != null) {
            listener.beforeBegin(execution);
        }
    }

    @Override
    public void afterBegin(TransactionExecution execution, @Nullable Throwable failure) {
        Transactions listener = transactions;
        if (listener != null) {
            listener.afterBegin(execution, failure);
        }
    }

    @Override
    public void afterRollback(TransactionExecution execution, @Nullable Throwable failure) {
        Transactions listener = transactions;
        if (listener != null) {
            listener.afterRollback(execution, failure);
        }
    }
}
