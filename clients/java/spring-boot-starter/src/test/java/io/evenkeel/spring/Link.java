package io.evenkeel.spring;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** A TCP proxy on loopback that can be cut. */
final class Link implements AutoCloseable {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Set<Socket> sockets = new HashSet<>();
    private boolean isCut;

    Link(String target) throws IOException {
        URI to = URI.create("tcp://" + target);
        threads.execute(() -> {
            try {
                while (true) {
                    join(listener.accept(), to);
                }
            } catch (IOException closed) {
                // The test is over.
            }
        });
    }

    String address() {
        return "127.0.0.1:" + listener.getLocalPort();
    }

    synchronized void cut() throws IOException {
        isCut = true;
        for (Socket socket : sockets) {
            socket.close();
        }
        sockets.clear();
    }

    synchronized void mend() {
        isCut = false;
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
        threads.shutdownNow();
    }

    private synchronized void join(Socket near, URI to) throws IOException {
        if (isCut) {
            near.close();
            return;
        }
        Socket far = new Socket(to.getHost(), to.getPort());
        sockets.addAll(List.of(near, far));
        threads.execute(() -> pump(near, far));
        threads.execute(() -> pump(far, near));
    }

    private static void pump(Socket from, Socket to) {
        try (from;
                to) {
            to.setTcpNoDelay(true);
            from.getInputStream().transferTo(to.getOutputStream());
        } catch (IOException cut) {
            // Both ends are closed, as they would be by a failover.
        }
    }
}
