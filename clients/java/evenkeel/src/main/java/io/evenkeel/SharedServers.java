package io.evenkeel;

import java.time.Duration;

/** Servers that others run. The client stays with one until it fails twice in a row. */
final class SharedServers implements Engines {
    private final Settings settings;
    private final Threads threads;
    private int position;
    private volatile Endpoint endpoint;

    SharedServers(Settings settings, Threads threads) {
        this.settings = settings;
        this.threads = threads;
        endpoint = new Endpoint(settings.servers.get(0), settings.token, settings.tls, threads);
    }

    @Override
    public Endpoint current() {
        if (endpoint.isClosed()) {
            position = (position + 1) % count();
            endpoint = new Endpoint(settings.servers.get(position), settings.token, settings.tls, threads);
        }
        return endpoint;
    }

    @Override
    public void failed(int times, Duration lease) {
        if (count() > 1 && times % 2 == 0) {
            endpoint.close();
        }
    }

    @Override
    public int count() {
        return settings.servers.size();
    }

    @Override
    public long starts() {
        return 0;
    }

    @Override
    public void close() {
        endpoint.close();
    }
}
