package io.evenkeel.phoenix.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Wait;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.phoenix.jdbc.PhoenixConnection;

/** A user's program: it knows only JDBC and a URL, and does what the lab asks over HTTP. */
public final class Program {
    private final List<Connection> connections = new CopyOnWriteArrayList<>();
    private final Map<Connection, Writer> writers = new ConcurrentHashMap<>();
    private final Hold hold = new Hold();

    public static void main(String[] arguments) throws IOException {
        HttpServer server = HttpServer.create(
                new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0])), 50);
        server.createContext("/", new Program()::answer);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    @SuppressWarnings("CatchAndPrintStackTrace")
    private void answer(HttpExchange exchange) throws IOException {
        int status = 200;
        byte[] body;
        try {
            JsonNode request = Api.JSON.readTree(exchange.getRequestBody());
            body = Api.JSON.writeValueAsBytes(
                    run(exchange.getRequestURI().getPath().substring(1), request));
        } catch (SQLException | JMException | RuntimeException | LinkageError failure) {
            failure.printStackTrace();
            status = 400;
            body = failure.toString().getBytes(UTF_8);
        }
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    private Object run(String command, JsonNode request) throws SQLException, JMException {
        if (request.has("connection")) {
            return run(command, connections.get(request.get("connection").asInt()), request);
        }
        switch (command) {
            case "open":
                return keep(DriverManager.getConnection(request.get("url").asText()));
            case "pooled":
                HikariDataSource pool = new HikariDataSource();
                pool.setJdbcUrl(request.get("url").asText());
                return keep(pool.getConnection());
            case "calls":
                return coprocessorCalls();
            case "hold":
                hold.inside(
                        Api.texts(request.get("methods")), request.get("passes").asInt());
                return true;
            case "held":
                return hold.isHolding();
            case "go":
                hold.letGo();
                return true;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private Object run(String command, Connection connection, JsonNode request) throws SQLException {
        String sql = request.path("sql").asText();
        switch (command) {
            case "execute":
                try (Statement statement = connection.createStatement()) {
                    statement.setQueryTimeout(request.path("timeout").asInt(100));
                    return statement.execute(sql) ? rows(statement.getResultSet()) : List.of();
                }
            case "prepared":
                try (PreparedStatement statement =
                        connection.unwrap(PhoenixConnection.class).prepareStatement(sql)) {
                    for (JsonNode value : request.path("values")) {
                        statement.setInt(1, value.asInt());
                        statement.addBatch();
                    }
                    return request.has("values") ? statement.executeBatch() : statement.executeUpdate();
                }
            case "batch":
                try (Statement statement = connection.createStatement()) {
                    for (JsonNode one : request.get("sql")) {
                        statement.addBatch(one.asText());
                    }
                    return statement.executeBatch();
                }
            case "begin":
                connection.setAutoCommit(false);
                return true;
            case "commit":
                connection.commit();
                return true;
            case "rollback":
                connection.rollback();
                return true;
            case "close":
                connection.close();
                return true;
            case "write":
                return writers.computeIfAbsent(
                                connection,
                                unused -> new Writer(
                                        connection,
                                        request.get("table").asText(),
                                        request.get("immutable").asBoolean()))
                        .commits();
            case "stop":
                return writers.remove(connection).stop();
            case "reads":
                return readsPerSecond(connection, sql, request.get("count").asInt());
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private synchronized int keep(Connection connection) throws SQLException {
        connection.setAutoCommit(true);
        connections.add(connection);
        return connections.size() - 1;
    }

    private static List<String> rows(ResultSet result) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (result.next()) {
            List<String> values = new ArrayList<>();
            for (int column = 1; column <= result.getMetaData().getColumnCount(); column++) {
                values.add(result.getString(column));
            }
            rows.add(String.join(" ", values));
        }
        return rows;
    }

    private static double readsPerSecond(Connection connection, String sql, int count) throws SQLException {
        long start = System.nanoTime();
        for (int read = 0; read < count; read++) {
            try (PreparedStatement statement = connection.prepareStatement(sql)) {
                statement.setInt(1, read % 100);
                if (rows(statement.executeQuery()).size() != 1) {
                    throw new IllegalStateException("a row is missing");
                }
            }
        }
        return count / Wait.secondsSince(start);
    }

    private static long coprocessorCalls() throws JMException {
        MBeanServer beans = ManagementFactory.getPlatformMBeanServer();
        long calls = 0;
        for (ObjectName name : beans.queryNames(null, null)) {
            if (name.toString().contains("rpcCount_ClientService_ExecService")) {
                calls += (Long) beans.getAttribute(name, "Count");
            }
        }
        return calls;
    }
}
