package io.evenkeel.gravitino;

import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.InvalidException;
import io.evenkeel.UnknownVersionException;
import io.evenkeel.Version;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.Optional;
import java.util.Set;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.ServletOutputStream;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import javax.servlet.http.HttpServletResponseWrapper;
import org.jspecify.annotations.Nullable;

/** What happens around each request: a write decides on the newest state, and a version is given out or waited for. */
final class Requests {
    static final String VERSION = "Evenkeel-Version";
    static final String MIN_VERSION = "Evenkeel-Min-Version";
    static final String SETTLED = "Evenkeel-Settled";

    /** Stands for the version of a write whose server was out of step. Whoever is given it catches up. */
    private static final String LATEST = "latest";

    private static final Set<String> READS = Set.of("GET", "HEAD", "OPTIONS");

    private final Step step;
    private final Entries entries;

    Requests(Step step, Entries entries) {
        this.step = step;
        this.entries = entries;
    }

    void serve(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        try {
            awaitVersion(request.getHeader(MIN_VERSION));
        } catch (UnknownVersionException unknown) {
            refuse(
                    response,
                    HttpServletResponse.SC_CONFLICT,
                    "is not in this database's history, as after a restore; ask again without it");
            return;
        } catch (InvalidException faulty) {
            refuse(
                    response,
                    HttpServletResponse.SC_BAD_REQUEST,
                    "is not a version; pass one as " + VERSION + " gave it");
            return;
        }
        try {
            if (READS.contains(request.getMethod())) {
                chain.doFilter(request, response);
            } else {
                step.catchUp();
                WriteAnswer answer = new WriteAnswer(response);
                chain.doFilter(request, answer);
                answer.stamp();
            }
        } finally {
            entries.endLoads();
        }
    }

    private void awaitVersion(@Nullable String header) {
        String version = header == null ? "" : header.strip();
        if (version.equals(LATEST)) {
            step.catchUp();
        } else if (!version.isEmpty()) {
            step.reach(Freshness.atLeast(Version.parse(version)));
        }
    }

    /** In the form of Gravitino's own errors, with its code for a faulty argument. */
    private static void refuse(HttpServletResponse response, int status, String fault) throws IOException {
        response.setStatus(status);
        response.setContentType("application/json");
        response.getWriter()
                .print("{\"code\":1001,\"type\":\"IllegalArgumentException\",\"message\":\"" + MIN_VERSION + " " + fault
                        + "\"}");
    }

    /** The write is stored whatever happens here, so its answer stays a success. */
    private boolean settle(Version version) {
        try {
            // Long enough to outlast a dead server's lease.
            step.client.settle(version, Sources.ALL, step.lease.plusSeconds(5));
            return true;
        } catch (EvenkeelException failure) {
            Step.LOG.warn("A write is stored, and another server may not have it yet: {}", failure.getMessage());
            return false;
        }
    }

    /** Gets its headers after the write, and before any of the answer is sent. */
    private final class WriteAnswer extends HttpServletResponseWrapper {
        private boolean isStamped;

        WriteAnswer(HttpServletResponse response) {
            super(response);
        }

        @Override
        public ServletOutputStream getOutputStream() throws IOException {
            stamp();
            return super.getOutputStream();
        }

        @Override
        public PrintWriter getWriter() throws IOException {
            stamp();
            return super.getWriter();
        }

        @Override
        public void flushBuffer() throws IOException {
            stamp();
            super.flushBuffer();
        }

        void stamp() {
            if (isStamped || getStatus() == SC_UNAUTHORIZED || getStatus() == SC_FORBIDDEN) {
                return;
            }
            isStamped = true;
            Optional<Version> version = step.latest();
            setHeader(VERSION, version.map(Version::toString).orElse(LATEST));
            if (step.settlesWrites) {
                setHeader(SETTLED, Boolean.toString(version.isPresent() && settle(version.get())));
            }
        }
    }
}
