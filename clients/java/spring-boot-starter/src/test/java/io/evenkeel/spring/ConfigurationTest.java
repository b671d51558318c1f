package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.github.benmanes.caffeine.cache.Caffeine;
import io.evenkeel.Evenkeel;
import io.evenkeel.IncompatibleException;
import io.evenkeel.Version;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.cache.CacheManager;
import org.springframework.cache.annotation.CachingConfigurer;
import org.springframework.cache.caffeine.CaffeineCacheManager;
import org.springframework.cache.concurrent.ConcurrentMapCacheManager;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotationMetadata;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.util.ClassUtils;

/** What the starter makes of an application's properties and beans. */
@ExtendWith(OutputCaptureExtension.class)
class ConfigurationTest {
    private static final Path PAGE = Path.of("../../../docs/spring.md");

    private final Database database = Database.postgres();
    private final int id = database.newPlan();

    @Test
    void theTestsRunOnTheBootThatWasAskedFor() {
        assertThat(SpringBootVersion.getVersion()).isEqualTo(System.getProperty("expected.boot"));
    }

    @Test
    void thePagesPropertiesTakeEffect() throws IOException {
        String[] properties = Pattern.compile("(?s)```properties\n(.*?)```")
                .matcher(Files.readString(PAGE))
                .results()
                .flatMap(block -> block.group(1).lines())
                .toArray(String[]::new);
        try (Instance a = Instance.on(database, properties)) {
            assertThat(a.keel().status().lease()).hasSeconds(10);
            assertThat(a.caches().getCacheNames()).containsExactlyInAnyOrder("plans", "tenants");
            assertThat(a.caches().getCache("another")).isNull();
            MeterRegistry meters = a.context.getBean(MeterRegistry.class);
            Map.of("plans", 5000, "tenants", 500).forEach((name, size) -> {
                IntStream.range(0, 6000)
                        .forEach(key -> a.caches().getCache(name).get(key, () -> "value"));
                assertThat(meters.get("cache.size").tag("cache", name).gauge().value())
                        .isEqualTo((double) size);
            });
        }
    }

    @Test
    void thePageListsEveryPropertyThatAnEditorOffers() throws IOException {
        String metadata = Files.readString(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
        List<String> names = Pattern.compile("\"name\": \"(evenkeel\\.(?!cache\")[^\"]+)\"")
                .matcher(metadata)
                .results()
                .map(match -> "`" + match.group(1))
                .toList();
        assertThat(names).contains("`evenkeel.store", "`evenkeel.cache.specs");
        assertThat(Files.readString(PAGE)).contains(names);
    }

    @Test
    void valuesExpireAndMetersCount() {
        try (Instance a = Instance.on(database, "evenkeel.cache.specs.anything=expireAfterWrite=1s")) {
            a.plans.name(id);
            a.plans.name(id);
            a.plans.name(id);
            a.plans.rename(id, "new");
            MeterRegistry meters = a.context.getBean(MeterRegistry.class);
            assertThat(count(meters, "cache.gets", "result", "hit")).isEqualTo(2);
            assertThat(count(meters, "cache.gets", "result", "miss")).isOne();
            assertThat(count(meters, "cache.puts")).isOne();
            assertThat(count(meters, "cache.invalidations")).isOne();

            a.plans.anything(1, () -> "first");
            eventually(() -> assertThat(a.plans.anything(1, () -> "second")).isEqualTo("second"));
        }
    }

    @Test
    void theApplicationsOwnCacheManagerWinsWithAWarning(CapturedOutput log) {
        try (Instance a = Instance.on(database, List.of(OwnCaches.class), "spring.main.web-application-type=servlet")) {
            assertThat(a.caches()).isInstanceOf(ConcurrentMapCacheManager.class);
            a.plans.name(id);
            a.assertCached(id, "old");
            assertThat(a.get("/actuator/health").body()).contains("UP");
            assertThat(log).contains("Evenkeel does not keep this application's caches in step");
        }
    }

    @Test
    void aCacheTypeWins() {
        try (Instance a =
                Instance.on(database, "spring.cache.type=caffeine", "management.health.evenkeel.enabled=false")) {
            assertThat(a.caches()).isInstanceOf(CaffeineCacheManager.class);
            assertThat(a.context.containsBean("evenkeelHealthIndicator")).isFalse();
        }
    }

    @Test
    void itCanBeSwitchedOff() {
        try (Instance a = Instance.on(database, "evenkeel.enabled=false")) {
            assertThat(a.context.getBeanNamesForType(Evenkeel.class)).isEmpty();
            assertThat(a.caches()).isInstanceOf(CaffeineCacheManager.class);
        }
    }

    @Test
    void theApplicationsOwnClientIsUsed() {
        try (Instance a = Instance.on(database, List.of(OwnClient.class))) {
            a.plans.name(id);
            Version before = a.keel().status().version();
            a.plans.rename(id, "new");
            assertThat(a.plans.name(id)).isEqualTo("new");
            assertThat(a.keel().status().version()).isNotEqualTo(before);
        }
    }

    @Test
    void connectionDetailsNameTheStoreAndAreNotLogged(CapturedOutput log) {
        try (Instance a = Instance.on(
                database,
                List.of(Details.class),
                "details.url=" + database.url(),
                "spring.datasource.url",
                "spring.datasource.username",
                "spring.datasource.password",
                "logging.level.io.evenkeel=trace")) {
            a.plans.rename(id, "new");
            assertThat(a.plans.name(id)).isEqualTo("new");
        }
        assertThat(log).contains("Started").doesNotContain(Database.PASSWORD);
    }

    @Test
    void aWrongPasswordStopsTheStartAndIsNotShown(CapturedOutput log) {
        Throwable failure = catchThrowable(
                () -> Instance.on(database, "evenkeel.username=" + Database.USER, "evenkeel.password=wrong-9f3e"));
        assertThat(failure).hasRootCauseInstanceOf(IncompatibleException.class);
        assertThat(log).contains("password").doesNotContain("wrong-9f3e", Database.PASSWORD);
    }

    @Test
    void aDataSourceThatCannotBeAStoreNamesTheRemedy(CapturedOutput log) {
        assertThatThrownBy(() -> Instance.on(
                        database,
                        List.of(OwnDataSource.class),
                        "own.url=" + database.url(),
                        "spring.datasource.url=jdbc:h2:mem:test;PASSWORD=inline-77aa"))
                .hasStackTraceContaining("set evenkeel.store");
        assertThat(log).doesNotContain("inline-77aa", Database.PASSWORD);
    }

    @Test
    void aDataSourceWhoseTouchesWouldGoAstrayStopsTheStart() {
        Database another = Database.postgres();
        Evenkeel.builder(another.url())
                .credentials(Database.USER, Database.PASSWORD)
                .start()
                .close();
        assertThatThrownBy(() -> Instance.on(database, List.of(OwnDataSource.class), "own.url=" + another.url()))
                .hasStackTraceContaining("did not reach Evenkeel's store");
    }

    @ParameterizedTest
    @ValueSource(strings = {"maximumSize=many", "weakKeys"})
    void aFaultySpecStopsTheStart(String spec) {
        assertThatThrownBy(() -> Instance.on(database, "evenkeel.cache.specs.plans=" + spec))
                .rootCause()
                .hasMessageContainingAll("evenkeel.cache.specs.plans", "write it like");
    }

    @Test
    void migrationsRunBeforeEvenkeelMakesItsTables(@TempDir Path folder) throws IOException {
        Path script = Files.writeString(
                folder.resolve("schema.sql"),
                "CREATE TABLE seen AS SELECT tablename FROM pg_tables WHERE schemaname = 'public'");
        Instance.on(
                        database,
                        List.of(EagerClientUser.class),
                        "spring.sql.init.mode=always",
                        "spring.sql.init.schema-locations=file:" + script)
                .close();
        assertThat(database.sql.queryForList("SELECT * FROM seen", String.class))
                .contains("plans")
                .noneMatch(table -> table.startsWith("evenkeel"));
    }

    @Test
    void anEvictionWhileAnInstanceStartsReachesTheOthers() {
        try (Instance b = Instance.on(database, "spring.datasource.hikari.auto-commit=false")) {
            b.plans.name(id);
            b.assertCached(id, "old");
            Instance.on(database, List.of(RenamesAtStart.class)).close();
            assertThat(b.caughtUp().name(id)).isEqualTo("new");
        }
    }

    @Test
    void anEvictionWhileAnInstanceStopsReachesTheOthers() {
        try (Instance b = Instance.on(database)) {
            b.plans.name(id);
            b.assertCached(id, "old");
            Instance.on(database, List.of(RenamesAtStop.class)).close();
            assertThat(b.caughtUp().name(id)).isEqualTo("new");
        }
    }

    @Test
    void anExpiryThatWouldBeIgnoredStopsTheStart() {
        assertThatThrownBy(() -> Instance.on(database, List.of(OwnExpiry.class)))
                .rootCause()
                .hasMessageContainingAll("a Caffeine bean", "spring.cache.caffeine.spec");
    }

    @Test
    void aManagerThatIsNoBeanGetsTheWarningToo(CapturedOutput log) {
        Instance.on(database).close();
        assertThat(log).doesNotContain("does not keep");
        Instance.on(database, List.of(OwnConfigurer.class)).close();
        assertThat(log).contains("Evenkeel does not keep this application's caches in step");
    }

    @Test
    void transactionsCanCarryEvictionsToASharedServer(@TempDir Path folder) throws Exception {
        withServer(folder, List.of(), store -> {
            String[] properties = {store, "evenkeel.cache.join-transactions=true"};
            try (Instance a = Instance.on(database, properties);
                    Instance b = Instance.on(database, properties)) {
                b.plans.name(id);
                b.assertCached(id, "old");
                a.plans.rename(id, "new", a.keel()::close);
                assertThat(b.caughtUp().name(id)).isEqualTo("new");
            }
        });
    }

    @Test
    void nothingIsCachedWithATokenThatWouldNotHearOfEvictions(@TempDir Path folder, CapturedOutput log)
            throws Exception {
        String tokens = folder.resolve("tokens.toml").toString();
        Process issue = database.command("token", "narrow", "--file", tokens, "--read", "other/", "--sessions")
                .redirectErrorStream(false)
                .start();
        String token = "evenkeel.token=" + issue.inputReader().readLine();
        withServer(folder, List.of("--tokens", tokens), store -> {
            try (Instance a = Instance.on(database, store, token)) {
                a.plans.name(id);
                a.plans.name(id);
                assertThat(a.plans.reads()).isEqualTo(2);
                assertThat(log).containsOnlyOnce("would not hear of their eviction");
            }
            assertThatThrownBy(() -> Instance.on(database, store, token, "evenkeel.cache.join-transactions=true"))
                    .hasStackTraceContaining("widen its scope");
        });
    }

    @Test
    void itNeedsNoJdbcNoActuatorAndNoWebServer(@TempDir Path folder) throws Exception {
        Pattern needed = Pattern.compile("(test-)?classes|(evenkeel|caffeine|httpcore5|pcollections|slf4j-api"
                + "|jackson-(core|databind|annotations)|micrometer-(commons|observation)|commons-logging"
                + "|spring-(core|jcl|beans|aop|expression|context|tx|boot|boot-autoconfigure))-\\d.*");
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(part ->
                        needed.matcher(Path.of(part).getFileName().toString()).matches())
                .collect(Collectors.joining(File.pathSeparator));
        Path log = folder.resolve("application.log");
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-Xmx128m",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        classPath,
                        BareApplication.class.getName(),
                        "--evenkeel.store=sqlite:" + folder.resolve("store.db"))
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        try {
            process.waitFor();
            assertThat(Files.readString(log)).contains("loads: 1 1 2");
        } finally {
            process.destroyForcibly();
        }
    }

    private static double count(MeterRegistry meters, String name, String... tags) {
        return meters.get(name)
                .tag("cache", "plans")
                .tags(tags)
                .functionCounter()
                .count();
    }

    static class OwnCaches {
        @Bean
        CacheManager cacheManager() {
            return new ConcurrentMapCacheManager();
        }
    }

    static class OwnConfigurer implements CachingConfigurer {
        @Override
        public CacheManager cacheManager() {
            return new ConcurrentMapCacheManager();
        }
    }

    static class OwnExpiry {
        @Bean
        Caffeine<Object, Object> caffeine() {
            return Caffeine.from("expireAfterWrite=30s");
        }
    }

    record RenamesAtStop(Plans plans) implements DisposableBean {
        @Override
        public void destroy() {
            plans.evictAfter(1, () -> plans.write(1, "new"));
        }
    }

    static class OwnClient {
        @Bean
        Evenkeel ownClient() {
            return Evenkeel.builder("memory:").start();
        }
    }

    static class OwnDataSource {
        @Bean
        DataSource dataSource(Environment environment) {
            return new DriverManagerDataSource(environment.getProperty("own.url"), Database.USER, Database.PASSWORD);
        }
    }

    static class EagerClientUser {
        EagerClientUser(Evenkeel keel) {
            assertThat(keel.isInStep()).isTrue();
        }
    }

    static class RenamesAtStart {
        RenamesAtStart(Plans plans) {
            plans.rename(1, "new");
        }
    }

    /** A bean of the kind that Testcontainers and Docker Compose give. Its type differs between Boot 3 and 4. */
    @Import(DetailsRegistrar.class)
    static class Details {}

    record DetailsRegistrar(Environment environment) implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata metadata, BeanDefinitionRegistry registry) {
            String place = SpringBootVersion.getVersion().startsWith("3") ? "autoconfigure.jdbc" : "jdbc.autoconfigure";
            Class<?> type =
                    ClassUtils.resolveClassName("org.springframework.boot." + place + ".JdbcConnectionDetails", null);
            registry.registerBeanDefinition("details", definition(type));
        }

        private <T> RootBeanDefinition definition(Class<T> type) {
            Map<String, Object> answers = Map.of(
                    "getJdbcUrl",
                    environment.getProperty("details.url"),
                    "getUsername",
                    Database.USER,
                    "getPassword",
                    Database.PASSWORD,
                    "getDriverClassName",
                    "org.postgresql.Driver",
                    "hashCode",
                    1,
                    "equals",
                    false);
            Object details = Proxy.newProxyInstance(
                    type.getClassLoader(),
                    new Class<?>[] {type},
                    (proxy, method, args) -> answers.get(method.getName()));
            return new RootBeanDefinition(type, () -> type.cast(details));
        }
    }

    /** The test is given the property that names the server. */
    private void withServer(Path folder, List<String> flags, Consumer<String> test) throws Exception {
        Path log = folder.resolve("server.log");
        ProcessBuilder serve = database.command("serve", "--listen", "127.0.0.1:0");
        serve.command().addAll(flags);
        Process server = serve.redirectOutput(log.toFile()).start();
        try {
            Pattern listening = Pattern.compile("(?i)listening.*?(http://127\\.0\\.0\\.1:\\d+).*\n");
            eventually(() -> assertThat(Files.readString(log)).containsPattern(listening));
            String url = listening
                    .matcher(Files.readString(log))
                    .results()
                    .findFirst()
                    .orElseThrow()
                    .group(1);
            test.accept("evenkeel.store=" + url);
        } finally {
            server.destroyForcibly().waitFor();
        }
    }
}
