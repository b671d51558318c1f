package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static io.evenkeel.Rig.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledForJreRange;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.JRE;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The life of a child engine. */
class EngineTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @Test
    @Tag("quick")
    void anEngineEndsWhenItsParentIsKilledAndLeavesNoFile() throws Exception {
        Process parent = rig.own(packedHost("wait"));
        long engine = firstNumber(parent);
        assertThat(Rig.isRunning(engine)).isTrue();
        parent.destroyForcibly();
        until(() -> !Rig.isRunning(engine));
        assertThat(rig.folder.resolve("engines")).isEmptyDirectory();
    }

    @Test
    @Tag("quick")
    void nothingIsLeftAfterClose() throws Exception {
        String output = rig.output(host(Rig.classPath(), rig.store, "run"));
        assertThat(output).contains("read: 1", "not daemons: []", "left: []");

        Evenkeel keel = rig.start("a");
        Thread.currentThread().interrupt();
        keel.close();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(Rig.isRunning(rig.enginePid("a"))).isFalse();
        assertThatThrownBy(keel::snapshot).isInstanceOf(StaleException.class).hasMessageContaining("closed");
        assertThatThrownBy(keel::settle)
                .isInstanceOf(UnavailableException.class)
                .hasMessageContaining("closed");
    }

    @Test
    @EnabledForJreRange(max = JRE.JAVA_17, disabledReason = "later JDKs allow no security manager")
    @Tag("quick")
    void aCallerMayBeForbiddenSocketsFilesProcessesAndThreads() throws Exception {
        assertThat(rig.output(host(Rig.classPath(), rig.store, "guard"))).contains("read: 1", "left: []");
    }

    @ParameterizedTest
    @CsvSource({
        "PGPASSWORD, ''",
        "STORE_SECRET, ?password_env=STORE_SECRET",
        "PGSECRET, ?password_env=PGSECRET&sslmode=disable"
    })
    @EnabledOnOs(OS.LINUX)
    void noSecretIsInTheEnginesArgumentsOrEnvironment(String variable, String options) throws Exception {
        ProcessBuilder builder = host(Rig.classPath(), new Database(Database.Kind.POSTGRES).url() + options, "wait");
        builder.environment()
                .putAll(Map.of(variable, Database.PASSWORD, "API_KEY", Database.PASSWORD, "PGAPPNAME", "kept"));

        Path engine = Path.of("/proc/" + firstNumber(rig.own(builder)));
        assertThat(Files.readString(engine.resolve("cmdline"))).isEqualTo(Rig.binary() + "\0engine\0");
        assertThat(Files.readString(engine.resolve("environ")))
                .contains("PGAPPNAME=kept")
                .doesNotContain(Database.PASSWORD);
    }

    @Test
    void aSilentEngineIsKilledAndReplaced() throws Exception {
        Evenkeel keel = rig.own(rig.client("a").lease(Duration.ofSeconds(3)).start());
        long silent = rig.enginePid("a");
        Rig.signal("STOP", silent);
        until(() -> keel.status().engineStarts() > 1 && keel.isInStep());
        assertThat(Rig.isRunning(silent)).isFalse();
    }

    @Test
    void aRestartDoesNotMakeALostStoreAnew() throws Exception {
        Evenkeel keel = rig.own(rig.client("a").lease(Duration.ofSeconds(3)).start());
        keel.commit(Commit.create().put("k", "x"));
        Path frozen = Files.createFile(rig.folder.resolve("frozen"));
        rig.killEngine("a");
        for (String file : List.of("store.db", "store.db-wal", "store.db-shm")) {
            Files.deleteIfExists(rig.folder.resolve(file));
        }
        Files.delete(frozen);
        eventually(() -> assertThatThrownBy(keel::snapshot).hasMessageContaining("is gone"));
        assertThat(keel.read(Freshness.any()).getString("k")).contains("x");
    }

    @Test
    void theEnginesLogIsPassedOnAtItsLevel() throws Exception {
        String mark = UUID.randomUUID().toString();
        String record = "{\"level\":\"WARN\",\"message\":\"" + mark + "\\nforged\",\"table\":\"t\"}";
        Path noisy = rig.script("noisy", "printf '%s\\n' '" + record + "' >&2", "exec '" + Rig.binary() + "' \"$@\"");
        rig.own(Evenkeel.builder(rig.store).engineBinary(noisy).start());
        eventually(() -> assertThat(Files.readString(Path.of("target/test.log")))
                .contains("WARN io.evenkeel.engine - " + mark + "\\u000aforged {\"table\":\"t\"}"));
    }

    @Test
    void aPlatformWithNoEngineNamesTheRemedy() throws Exception {
        ProcessBuilder builder = host(Rig.classPath(), rig.store, "run");
        builder.environment().remove("EVENKEEL_BIN");
        assertThat(rig.output(builder)).contains("this jar has no engine for", "set EVENKEEL_BIN", "left: []");
    }

    @Test
    @Tag("quick")
    void aProgramThatCannotBeRunOrIsNoEngineNamesTheRemedy() throws Exception {
        Path plain = Files.writeString(rig.folder.resolve("plain"), "");
        assertThatThrownBy(Evenkeel.builder(rig.store).engineBinary(plain)::start)
                .isInstanceOf(IncompatibleException.class)
                .hasMessageContainingAll("noexec", "EVENKEEL_BIN");
        assertThatThrownBy(Evenkeel.builder(rig.store)
                        .credentials("me", "hush")
                        .engineBinary(rig.script("other", "echo hush"))::start)
                .hasMessageContaining("EVENKEEL_BIN")
                .hasMessageNotContaining("hush");
        assertThatThrownBy(rig.client("a", "nonsense://me:hush@")::start)
                .isInstanceOf(InvalidException.class)
                .hasMessageNotContaining("hush");
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    @Tag("quick")
    void aFolderMountedNoexecNamesTheRemedy() throws Exception {
        Path engines = Files.createDirectory(rig.folder.resolve("engines"));
        String mount = "mount -t tmpfs -o noexec none '" + engines + "' && exec \"$@\"";
        List<String> privately = List.of("unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh");
        ProcessBuilder probe = new ProcessBuilder(new ArrayList<>(privately));
        probe.command().add("true");
        assumeTrue(rig.own(probe).waitFor() == 0, "this account may make no private mount");

        ProcessBuilder builder = packedHost("run");
        builder.command().addAll(0, privately);
        assertThat(rig.output(builder)).contains("mounted noexec", "engineDirectory()", engines.toString());
    }

    private ProcessBuilder host(String classPath, String store, String task) {
        return rig.java(classPath, Host.class.getName(), store, task);
    }

    /** A host whose class path has the engine where the packaged jar has it. */
    private ProcessBuilder packedHost(String task) throws IOException {
        Path classes = rig.folder.resolve("classes");
        Path platform = classes.resolve(
                "io/evenkeel/engine/" + System.getProperty("os.name") + "-" + System.getProperty("os.arch"));
        Files.copy(Path.of(Rig.binary()), Files.createDirectories(platform).resolve("evenkeel"));
        ProcessBuilder builder = host(classes + File.pathSeparator + Rig.classPath(), rig.store, task);
        builder.environment().remove("EVENKEEL_BIN");
        builder.environment()
                .put("EVENKEEL_ENGINE_DIR", rig.folder.resolve("engines").toString());
        return builder;
    }

    private static long firstNumber(Process process) throws IOException {
        return Long.parseLong(new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8)).readLine());
    }
}
