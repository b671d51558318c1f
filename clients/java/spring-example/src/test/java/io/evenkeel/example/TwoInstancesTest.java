package io.evenkeel.example;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** The application as two processes, and the page that quotes it. */
class TwoInstancesTest {
    private static final String USER = "lab_admin";
    private static final String PASSWORD = "lab-secret-4c1d";
    private static final Duration TIMEOUT = Duration.ofMinutes(2);

    private final HttpClient http = HttpClient.newHttpClient();
    private final List<Process> processes = new ArrayList<>();

    @TempDir
    Path folder;

    @AfterEach
    void stop() throws InterruptedException {
        for (Process process : processes) {
            process.destroyForcibly().waitFor();
        }
    }

    @Test
    void aChangeOnOneInstanceIsReadOnTheOther() throws Exception {
        String url = newDatabase();
        String a = start("a", url);
        send("PUT", a + "/plans/7?name=gold");
        String b = start("b", url);
        assertThat(send("GET", b + "/plans/7")).isEqualTo("gold");

        connect(url).update("UPDATE plans SET name = 'unannounced'");
        assertThat(send("GET", b + "/plans/7")).as("from memory").isEqualTo("gold");

        send("PUT", a + "/plans/7?name=platinum");
        assertThat(send("GET", a + "/plans/7")).isEqualTo("platinum");
        processes.get(0).destroyForcibly().waitFor();
        await().atMost(TIMEOUT).until(() -> send("GET", b + "/plans/7").equals("platinum"));
        assertThat(send("GET", b + "/actuator/health")).contains("UP");
        assertThat(send("GET", b + "/actuator/metrics/cache.invalidations")).contains("\"value\":1.0");
    }

    @Test
    void thePageQuotesThisApplication() throws IOException {
        String page = Files.readString(Path.of("../../../docs/spring.md"));
        String pom = Files.readString(Path.of("pom.xml"));
        assertThat(Files.readString(Path.of("src/main/java/io/evenkeel/example/Plans.java")))
                .containsIgnoringWhitespaces(find("(?s)```java\n(.*?)```", page));
        assertThat(pom.replace("${project.version}", find("<version>(.*)</version>", pom)))
                .containsIgnoringWhitespaces(find("(?s)```xml\n(.*?)```", page));
    }

    private static String newDatabase() {
        String address = System.getenv("EVENKEEL_TEST_POSTGRES");
        assertThat(address)
                .withFailMessage("EVENKEEL_TEST_POSTGRES is not set; run the tests through scripts/test")
                .isNotEmpty();
        String name = "example_" + UUID.randomUUID().toString().replace("-", "");
        connect("jdbc:postgresql://" + address + "/postgres").execute("CREATE DATABASE " + name);
        return "jdbc:postgresql://" + address + "/" + name;
    }

    private static JdbcTemplate connect(String url) {
        return new JdbcTemplate(new DriverManagerDataSource(url, USER, PASSWORD));
    }

    /** Returns the instance's address, once it listens. */
    private String start(String name, String url) throws IOException {
        Path log = folder.resolve(name + ".log");
        ProcessBuilder builder = new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx256m",
                "-XX:TieredStopAtLevel=1",
                "-Djava.io.tmpdir=" + folder,
                "-cp",
                System.getProperty("java.class.path"),
                PlansApplication.class.getName(),
                "--server.port=0");
        builder.environment()
                .putAll(Map.of(
                        "SPRING_DATASOURCE_URL", url,
                        "SPRING_DATASOURCE_USERNAME", USER,
                        "SPRING_DATASOURCE_PASSWORD", PASSWORD));
        Process process =
                builder.redirectErrorStream(true).redirectOutput(log.toFile()).start();
        processes.add(process);
        await().atMost(TIMEOUT)
                .until(() -> !process.isAlive() || Files.readString(log).contains("Started PlansApplication"));
        return "http://127.0.0.1:" + find("started on port (\\d+)", Files.readString(log));
    }

    private String send(String method, String url) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url))
                .method(method, HttpRequest.BodyPublishers.noBody())
                .timeout(TIMEOUT)
                .build();
        HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
        assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
        return response.body();
    }

    private static String find(String pattern, String text) {
        Matcher match = Pattern.compile(pattern).matcher(text);
        assertThat(match.find()).as("%s in %s", pattern, text).isTrue();
        return match.group(1);
    }
}
