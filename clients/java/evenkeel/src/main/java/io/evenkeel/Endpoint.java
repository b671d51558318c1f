package io.evenkeel;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.net.URI;
import java.security.GeneralSecurityException;
import java.util.Deque;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import org.apache.hc.core5.http.ClassicHttpRequest;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.HttpEntity;
import org.apache.hc.core5.http.HttpException;
import org.apache.hc.core5.http.config.Http1Config;
import org.apache.hc.core5.http.impl.DefaultConnectionReuseStrategy;
import org.apache.hc.core5.http.impl.io.DefaultBHttpClientConnection;
import org.apache.hc.core5.http.io.entity.ByteArrayEntity;
import org.apache.hc.core5.http.io.entity.EntityUtils;
import org.apache.hc.core5.http.message.BasicClassicHttpRequest;
import org.apache.hc.core5.http.protocol.HttpCoreContext;
import org.jspecify.annotations.Nullable;

/**
 * The connections to one engine.
 *
 * <p>The JDK's clients will not do: one resends a POST unasked, and the other is slow to start and cannot be closed
 * before Java 21. Here a request is sent once, never through a proxy, and closing ends those that are waiting.
 */
final class Endpoint {
    private static final int CONNECT_MILLIS = 3000;
    private static final int MOST_IDLE = 16;
    /** Below the idle time-outs of servers and load balancers. */
    private static final long IDLE_NANOS = SECONDS.toNanos(30);
    /** A smaller body fits in the socket's buffer, so writing it cannot block. */
    private static final int BUFFERED_BYTES = 8192;

    private final URI address;
    private final @Nullable String token;
    private final @Nullable SSLContext tls;
    private final Threads threads;
    private final Set<Wire> open = ConcurrentHashMap.newKeySet();
    private final Deque<Wire> idle = new ConcurrentLinkedDeque<>();
    private volatile long lastHeard = System.nanoTime();
    private volatile boolean isClosed;

    Endpoint(URI address, @Nullable String token, @Nullable SSLContext tls, Threads threads) {
        this.address = address;
        this.token = token;
        this.tls = tls;
        this.threads = threads;
    }

    /** Sends from one of the client's threads, and waits. If this thread is interrupted, it stays so. */
    Reply call(Request request) {
        try {
            return threads.call(() -> send(request));
        } catch (UnavailableException interruptedOrClosed) {
            return Reply.failed(Reply.Outcome.LOST, "unavailable", interruptedOrClosed.getMessage());
        }
    }

    /** Sends from this thread, which must be one of the client's own. */
    Reply send(Request request) {
        int timeout = (int) Math.max(1, request.timeout.toMillis());
        Wire wire;
        try {
            wire = take(timeout);
        } catch (SSLHandshakeException | GeneralSecurityException cause) {
            String remedy = "; give tls() a context that trusts its certificate, and use the name that is in it";
            return Reply.failed(Reply.Outcome.NOT_SENT, "incompatible", "no TLS with " + this + ": " + cause + remedy);
        } catch (IOException cause) {
            return silence(Reply.Outcome.NOT_SENT, cause);
        }
        Runnable endWatch = request.body.length > BUFFERED_BYTES ? threads.after(timeout, wire::close) : () -> {};
        try {
            return exchange(wire, request, timeout);
        } catch (IOException | HttpException cause) {
            wire.close();
            // What broke this connection has most likely broken the others.
            idle.forEach(this::closeIfIdle);
            return silence(Reply.Outcome.LOST, cause);
        } finally {
            endWatch.run();
        }
    }

    long silentNanos() {
        return System.nanoTime() - lastHeard;
    }

    boolean isClosed() {
        return isClosed;
    }

    void close() {
        isClosed = true;
        open.forEach(Wire::close);
    }

    @Override
    public String toString() {
        return "the engine at " + address;
    }

    private Reply exchange(Wire wire, Request request, int timeout) throws IOException, HttpException {
        ClassicHttpRequest message = new BasicClassicHttpRequest(request.method, "/");
        message.setPath(address.getRawPath() + request.path);
        message.addHeader("Host", address.getRawAuthority());
        message.addHeader("Content-Length", request.body.length);
        if (token != null) {
            message.addHeader("Authorization", "Bearer " + token);
        }
        request.headers.forEach(message::addHeader);
        message.setEntity(new ByteArrayEntity(request.body, null));

        wire.socket.setSoTimeout(timeout);
        wire.http.sendRequestHeader(message);
        wire.http.sendRequestEntity(message);
        wire.http.flush();
        ClassicHttpResponse response = wire.http.receiveResponseHeader();
        wire.http.receiveResponseEntity(response);
        HttpEntity entity = response.getEntity();
        byte[] body = entity == null ? new byte[0] : EntityUtils.toByteArray(entity);
        lastHeard = System.nanoTime();

        Reply reply = read(response.getCode(), body);
        boolean isReusable =
                DefaultConnectionReuseStrategy.INSTANCE.keepAlive(message, response, new HttpCoreContext());
        if (isReusable && idle.size() < MOST_IDLE) {
            wire.idleSince = System.nanoTime();
            idle.push(wire);
        } else {
            wire.close();
        }
        return reply;
    }

    /** An answer that is not the engine's, such as a gateway's, says nothing of what the engine did. */
    private static Reply read(int status, byte[] body) throws IOException {
        Json json;
        try {
            json = Json.parse(body);
        } catch (IOException notJson) {
            // The parser's message would repeat the body, and a gateway may echo the token there.
            throw new IOException("status " + status + " came with a body that is not Evenkeel's");
        }
        if (status != 200 && !(json.has("kind") && json.has("detail"))) {
            throw new IOException("status " + status + " came with no problem document");
        }
        return new Reply(status == 200 ? Reply.Outcome.ANSWERED : Reply.Outcome.REFUSED, json);
    }

    private Reply silence(Reply.Outcome outcome, Exception cause) {
        String detail = "no answer from " + this + " (" + cause + "); check that it is running, and try again";
        return Reply.failed(outcome, "unavailable", detail);
    }

    private Wire take(int timeout) throws IOException, GeneralSecurityException {
        for (Wire wire = idle.poll(); wire != null; wire = idle.poll()) {
            if (!wire.socket.isClosed() && System.nanoTime() - wire.idleSince < IDLE_NANOS) {
                return wire;
            }
            wire.close();
        }
        Wire wire = new Wire();
        open.add(wire);
        try {
            if (isClosed) {
                throw new IOException("the client has given it up");
            }
            wire.connect(Math.min(timeout, CONNECT_MILLIS));
            return wire;
        } catch (IOException | GeneralSecurityException | RuntimeException failure) {
            wire.close();
            throw failure;
        }
    }

    private void closeIfIdle(Wire wire) {
        if (idle.remove(wire)) {
            wire.close();
        }
    }

    private final class Wire {
        final Socket socket = new Socket(Proxy.NO_PROXY);
        final DefaultBHttpClientConnection http = new DefaultBHttpClientConnection(Http1Config.DEFAULT);
        long idleSince;

        void connect(int timeout) throws IOException, GeneralSecurityException {
            boolean isSecure = address.getScheme().equalsIgnoreCase("https");
            int port = address.getPort() >= 0 ? address.getPort() : isSecure ? 443 : 80;
            socket.setTcpNoDelay(true);
            socket.setSoTimeout(timeout);
            socket.connect(new InetSocketAddress(address.getHost(), port), timeout);
            http.bind(isSecure ? secure(port) : socket);
        }

        private Socket secure(int port) throws IOException, GeneralSecurityException {
            SSLContext context = tls != null ? tls : SSLContext.getDefault();
            SSLSocket secure =
                    (SSLSocket) context.getSocketFactory().createSocket(socket, address.getHost(), port, true);
            SSLParameters parameters = secure.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            secure.setSSLParameters(parameters);
            secure.startHandshake();
            return secure;
        }

        /** Closes beneath TLS, whose own close waits for a blocked writer. */
        void close() {
            open.remove(this);
            try {
                socket.close();
            } catch (IOException ignored) {
                // Nothing more is wanted of it.
            }
        }
    }
}
