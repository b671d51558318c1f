package io.evenkeel.gravitino;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.FilterConfig;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.gravitino.GravitinoEnv;

/** The cache adds this to the web server's filters by itself. It is public only so that Jetty can make it. */
public final class EvenkeelFilter implements Filter {
    private final EvenkeelEntityCache cache =
            requireNonNull(EvenkeelEntityCache.started, "the entity cache is not Evenkeel's");
    private final Requests requests = new Requests(cache.step, cache.entries);

    /** By now Gravitino has built its other caches, and it has served no request. */
    @Override
    public void init(FilterConfig config) throws ServletException {
        try {
            OtherCaches.follow(GravitinoEnv.getInstance(), cache.step, cache.entries);
        } catch (ReflectiveOperationException failure) {
            throw new ServletException(
                    "Evenkeel cannot reach this Gravitino's other caches; use the default cache", failure);
        }
    }

    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        requests.serve((HttpServletRequest) request, (HttpServletResponse) response, chain);
    }

    /** It leaves the cluster, so that nobody waits for it. Any later read goes to the database. */
    @Override
    public void destroy() {
        cache.step.close();
    }
}
