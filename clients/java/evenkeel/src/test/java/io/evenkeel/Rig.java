package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** One test's folder, store and processes. Closing it ends all that it owns, the newest first. */
final class Rig implements AutoCloseable, AfterEachCallback {
    static final Duration TIMEOUT = Duration.ofSeconds(60);
    static final Path REPOSITORY = Path.of("../../..").toAbsolutePath().normalize();

    final Path folder;
    final String store;
    private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();

    Rig() {
        try {
            folder = Files.createTempDirectory("evenkeel-test-");
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
        store = "sqlite:" + folder.resolve("store.db");
    }

    static String binary() {
        return variable("EVENKEEL_BIN");
    }

    static String variable(String name) {
        String value = System.getenv(name);
        assertThat(value)
                .withFailMessage("%s is not set; run the tests through scripts/test", name)
                .isNotEmpty();
        return value;
    }

    static void eventually(ThrowingRunnable check) {
        patiently().ignoreExceptionsInstanceOf(EvenkeelException.class).untilAsserted(check);
    }

    static void until(Callable<Boolean> condition) {
        patiently().until(condition);
    }

    static void pass(CountDownLatch gate) {
        until(() -> gate.getCount() == 0);
    }

    static void signal(String signal, long pid) throws Exception {
        new ProcessBuilder("sh", "-c", "kill -" + signal + " " + pid).start().waitFor();
    }

    /** A process that has ended counts as gone even while nobody has collected its status. */
    static boolean isRunning(long pid) {
        return ProcessHandle.of(pid)
                .flatMap(process -> process.info().command())
                .isPresent();
    }

    <T extends AutoCloseable> T own(T resource) {
        owned.push(resource);
        return resource;
    }

    Process own(ProcessBuilder builder) throws IOException {
        Process process = builder.start();
        owned.push(() -> process.destroyForcibly().waitFor());
        return process;
    }

    /** A client of the SQLite store, whose engine {@link #enginePid} can find. */
    EvenkeelBuilder client(String name) throws IOException {
        return client(name, store);
    }

    EvenkeelBuilder client(String name, String url) throws IOException {
        return Evenkeel.builder(url)
                .name("client-" + name)
                .engineBinary(script(
                        name,
                        "while [ -e '" + folder + "/frozen' ]; do sleep 0.05; done",
                        "echo $$ > '" + folder + "/" + name + ".new'",
                        "mv '" + folder + "/" + name + ".new' '" + folder + "/" + name + ".pid'",
                        "exec '" + binary() + "' \"$@\""));
    }

    Evenkeel start(String name) throws IOException {
        return own(client(name).start());
    }

    Path script(String name, String... lines) throws IOException {
        Path script = Files.writeString(folder.resolve(name + ".sh"), "#!/bin/sh\n" + String.join("\n", lines) + "\n");
        assertThat(script.toFile().setExecutable(true)).isTrue();
        return script;
    }

    long enginePid(String name) throws IOException {
        return Long.parseLong(Files.readString(folder.resolve(name + ".pid")).strip());
    }

    void killEngine(String name) throws Exception {
        long pid = enginePid(name);
        signal("KILL", pid);
        until(() -> !isRunning(pid));
    }

    /** Runs a command of the binary, which must succeed. */
    String run(String... arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(binary()));
        command.addAll(List.of(arguments));
        return output(new ProcessBuilder(command));
    }

    /** What a process that must succeed prints. */
    String output(ProcessBuilder builder) throws Exception {
        Path errors = Files.createTempFile(folder, "errors", ".log");
        Process process = own(builder.redirectError(errors.toFile()));
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output + Files.readString(errors)).isZero();
        return output;
    }

    /** Another JVM like this one, which works in the test's folder. */
    ProcessBuilder java(String classPath, String... arguments) {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> command = new ArrayList<>(List.of(java, "-Xmx128m", "-XX:TieredStopAtLevel=1", "-cp", classPath));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command).directory(folder.toFile());
    }

    /** This JVM's class path without its logger, so that another JVM does not write to the same file. */
    static String classPath() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(part -> !part.contains("slf4j"))
                .collect(Collectors.joining(File.pathSeparator));
    }

    <T> Future<T> inBackground(Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        Thread thread = new Thread(future);
        thread.start();
        owned.push(thread::interrupt);
        return future;
    }

    /** Runs a task on another thread, and returns once that waits for something with a time-out. */
    <T> Future<T> untilItWaits(Callable<T> task) {
        CompletableFuture<Thread> thread = new CompletableFuture<>();
        Future<T> future = inBackground(() -> {
            thread.complete(Thread.currentThread());
            return task.call();
        });
        until(() -> thread.get().getState() == Thread.State.TIMED_WAITING);
        return future;
    }

    @Override
    public void afterEach(ExtensionContext context) throws Exception {
        close();
    }

    @Override
    public void close() throws Exception {
        while (!owned.isEmpty()) {
            owned.pop().close();
        }
        try (Stream<Path> files = Files.walk(folder)) {
            files.sorted(Comparator.reverseOrder())
                    .forEach(file -> file.toFile().delete());
        }
    }

    private static ConditionFactory patiently() {
        return Awaitility.await()
                .dontCatchUncaughtExceptions()
                .pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(20))
                .atMost(TIMEOUT);
    }
}
