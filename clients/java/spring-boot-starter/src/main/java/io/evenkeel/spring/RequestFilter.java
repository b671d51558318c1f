package io.evenkeel.spring;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;

/** Notes when a request begins, since with "open in view" one persistence context serves the whole of it. */
final class RequestFilter implements Filter, Ordered {
    /** Filters are made with the web server, before the caches. Null if the application has other caches. */
    private final @Nullable InfrastructureHooks hooks;

    RequestFilter(@Nullable InfrastructureHooks hooks) {
        this.hooks = hooks;
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        Transactions transactions = hooks == null ? null : hooks.transactions();
        if (transactions == null || !transactions.beginRequest()) {
            chain.doFilter(request, response);
            return;
        }
        try {
            chain.doFilter(request, response);
        } finally {
            transactions.endRequest();
        }
    }
}
