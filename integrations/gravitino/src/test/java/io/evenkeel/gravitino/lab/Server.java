package io.evenkeel.gravitino.lab;

import com.fasterxml.jackson.databind.JsonNode;
import io.evenkeel.lab.Api;
import io.evenkeel.lab.Child;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** One Gravitino server. */
final class Server {
    static final Path INSTALLATION = Path.of(System.getProperty("lab.gravitino"));
    static final int LEASE = 6;
    static final List<String> STOCK = List.of();
    static final List<String> OURS = List.of(
            "cache.implementation=io.evenkeel.gravitino.EvenkeelEntityCache",
            "evenkeel.track=true",
            "evenkeel.lease=" + LEASE);

    private static final AtomicInteger PORTS = new AtomicInteger(8090);

    final String url = "http://127.0.0.1:" + PORTS.incrementAndGet();
    final Http api = new Http(url + "/api/metalakes");
    final Child child;

    /** @param settings each without {@code gravitino.} */
    Server(Database database, boolean isQuick, List<String> settings) {
        String port = url.replaceAll(".*:", "");
        Path folder = Child.HOME.resolve("server-" + port);
        List<String> all = new ArrayList<>(List.of(
                "server.webserver.host=127.0.0.1",
                "server.webserver.httpPort=" + port,
                "job.stagingDir=" + folder.resolve("jobs"),
                "entity.store.relational.jdbcUrl=" + database.url(),
                "entity.store.relational.jdbcDriver="
                        + (database.isPostgres ? "org.postgresql.Driver" : "com.mysql.cj.jdbc.Driver"),
                "entity.store.relational.jdbcUser=" + Database.USER,
                "entity.store.relational.jdbcPassword=" + Database.PASSWORD,
                "entity.store.relational.maxConnections=30"));
        all.addAll(settings);
        Child.write(
                folder.resolve("gravitino.conf"),
                all.stream().map(line -> "gravitino." + line).toArray(String[]::new));
        Child.write(
                folder.resolve("log4j2.properties"),
                "appender.out.type=Console",
                "appender.out.name=out",
                "appender.out.layout.type=PatternLayout",
                "appender.out.layout.pattern=%d{ABSOLUTE} %level %c{1} %msg%n%throwable{3}",
                "rootLogger=WARN,out",
                "logger.ours=INFO",
                "logger.ours.name=io.evenkeel",
                "logger.catalogs=INFO",
                "logger.catalogs.name=org.apache.gravitino.catalog.CatalogManager");
        String classPath = Child.SERVERS.resolve("jdbc-drivers/*") + ":" + INSTALLATION.resolve("libs/*")
                + (settings.contains(OURS.get(0)) ? ":" + Child.JAR : "");
        child = Child.start(
                folder,
                Map.of("GRAVITINO_HOME", INSTALLATION.toString(), "GRAVITINO_CONF_DIR", folder.toString()),
                List.of(
                        System.getProperty("java.home") + "/bin/java",
                        "-Xmx512m",
                        "-XX:+UseSerialGC",
                        "-XX:TieredStopAtLevel=" + (isQuick ? 1 : 4),
                        "-Dlog4j2.configurationFile=log4j2.properties",
                        "--add-opens=java.base/java.lang=ALL-UNNAMED",
                        "-cp",
                        classPath,
                        "org.apache.gravitino.server.GravitinoServer"));
    }

    Server ready() {
        child.await("to start", () -> new Http(url).get("/api/version").status == 200);
        return this;
    }

    /** Whether reading a tag leaves the database alone, by Gravitino's own count. */
    boolean caches(String tagPath) {
        api.get(tagPath).ok();
        long before = tagLoads();
        api.get(tagPath).ok();
        return tagLoads() == before;
    }

    private long tagLoads() {
        JsonNode metrics = Api.parse(new Http(url).get("/metrics").ok().body);
        return metrics.findPath("gravitino-relational-store.getTagByIdentifier.success")
                .required("count")
                .asLong();
    }
}
