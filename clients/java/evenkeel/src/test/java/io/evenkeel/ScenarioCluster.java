package io.evenkeel;

import java.io.IOException;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A scenario's engines and store, and the faults that can befall them. */
final class ScenarioCluster implements AutoCloseable {
    private final Rig rig;
    private final int leaseSeconds;
    private final List<Server> servers = new ArrayList<>();
    private final Set<String> clients = new HashSet<>();
    private final List<Long> frozen = new ArrayList<>();

    ScenarioCluster(Rig rig, int leaseSeconds, boolean isShared) throws Exception {
        this.rig = rig;
        this.leaseSeconds = leaseSeconds;
        while (isShared && servers.size() < 2) {
            servers.add(new Server(rig, rig.store, "--lease", leaseSeconds + "s"));
        }
    }

    EvenkeelBuilder builder(String client) throws IOException {
        clients.add(client);
        EvenkeelBuilder builder = servers.isEmpty()
                ? rig.client(client)
                : Evenkeel.builder(server(client, 0).url(), server(client, 1).url())
                        .name("client-" + client);
        return builder.lease(Duration.ofSeconds(leaseSeconds));
    }

    void kill(String client) throws Exception {
        if (servers.isEmpty()) {
            rig.killEngine(client);
            return;
        }
        int victim = server(client, 0).isAlive() ? 0 : 1;
        if (!server(client, 1 - victim).isAlive()) {
            server(client, 1 - victim).start();
        }
        server(client, victim).kill();
    }

    void freeze() throws Exception {
        Files.createFile(rig.folder.resolve("frozen"));
        servers.forEach(server -> frozen.add(server.pid()));
        for (String client : servers.isEmpty() ? clients : Set.<String>of()) {
            frozen.add(rig.enginePid(client));
        }
        for (long pid : frozen) {
            Rig.signal("STOP", pid);
        }
    }

    void thaw() throws Exception {
        for (long pid : frozen) {
            // A client kills a child that stays silent, and its number may then be another's.
            if (ProcessHandle.current().children().anyMatch(child -> child.pid() == pid)) {
                Rig.signal("CONT", pid);
            }
        }
        frozen.clear();
        Files.deleteIfExists(rig.folder.resolve("frozen"));
    }

    /** Takes {@code backup to} or {@code restore from}. */
    void copy(String direction) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:" + rig.store + "?busy_timeout=60000");
                Statement statement = connection.createStatement()) {
            statement.executeUpdate(direction + " " + rig.folder.resolve("backup.db"));
        }
    }

    @Override
    public void close() throws Exception {
        thaw();
    }

    private Server server(String client, int place) {
        return servers.get(client.equals("a") ? place : 1 - place);
    }
}
