package io.evenkeel.hugegraph.lab;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** A process of the lab's, with a folder of its own. */
final class Child {
    static final Path HOME = Path.of(System.getProperty("lab.home"));
    static final Path SERVERS = Path.of(System.getProperty("lab.servers"));
    static final Path JAR = Path.of(System.getProperty("lab.jar"));
    static final String ENGINE = System.getProperty("lab.engine");

    private static final List<Child> ALL = new CopyOnWriteArrayList<>();
    private static final String LOG_CONFIG = "<Configuration><Appenders><Console name='out'>"
            + "<PatternLayout pattern='%d{ABSOLUTE} %level %c{1} %msg%n%throwable{12}'/></Console></Appenders><Loggers>"
            + "<Logger name='io.evenkeel' level='INFO'/><Root level='WARN'><AppenderRef ref='out'/></Root>"
            + "</Loggers></Configuration>";

    final Path folder;
    final Process process;

    private Child(Path folder, Process process) {
        this.folder = folder;
        this.process = process;
        ALL.add(this);
    }

    /** @param isQuick compiles less, which starts sooner and runs slower */
    static Child java(Path folder, int megabytes, boolean isQuick, List<String> arguments) {
        write(folder.resolve("log4j2.xml"), LOG_CONFIG);
        List<String> command = new ArrayList<>(List.of(
                SERVERS.resolve("jdk11/bin/java").toString(),
                "-Xmx" + megabytes + "m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=" + (isQuick ? 1 : 4),
                "-Djava.net.preferIPv4Stack=true",
                "-Dlog4j.configurationFile=log4j2.xml",
                "-Dlogging.config=log4j2.xml",
                "-Duser.home=" + folder,
                "--add-exports=java.base/jdk.internal.reflect=ALL-UNNAMED"));
        command.addAll(arguments);
        try {
            return new Child(
                    folder,
                    new ProcessBuilder(command)
                            .directory(folder.toFile())
                            .redirectErrorStream(true)
                            .redirectOutput(ProcessBuilder.Redirect.appendTo(
                                    folder.resolve("log").toFile()))
                            .start());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Runs a short command, and gives what it printed. */
    static String output(String... command) {
        try {
            Process process =
                    new ProcessBuilder(command).redirectErrorStream(true).start();
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            if (process.onExit().join().exitValue() != 0) {
                throw new IllegalStateException(command[0] + " failed: " + output);
            }
            return output;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static void write(Path file, String... lines) {
        try {
            Files.createDirectories(file.getParent());
            Files.write(file, List.of(lines));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static void killAll() {
        ALL.forEach(Child::kill);
    }

    String log() {
        try {
            return new String(Files.readAllBytes(folder.resolve("log")), UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    void await(String what, Callable<Boolean> isReady) {
        Wait.until(folder.getFileName() + " " + what, () -> {
            if (!process.isAlive()) {
                String log = log();
                throw new AssertionError(folder + " has ended:\n" + log.substring(Math.max(0, log.length() - 6000)));
            }
            return isReady.call();
        });
    }

    /** Signals it and its engines together, as a paused machine would. */
    void signalAll(String signal) {
        signal(signal, Stream.concat(Stream.of(process.toHandle()), process.children()));
    }

    void signalEngines(String signal) {
        signal(signal, process.children());
    }

    void stop() {
        process.toHandle().destroy();
        process.onExit().join();
    }

    void kill() {
        process.descendants().forEach(ProcessHandle::destroyForcibly);
        process.destroyForcibly().onExit().join();
    }

    private static void signal(String signal, Stream<ProcessHandle> processes) {
        output(
                "bash",
                "-c",
                "kill -" + signal + " "
                        + processes.map(it -> Long.toString(it.pid())).collect(joining(" ")));
    }
}
