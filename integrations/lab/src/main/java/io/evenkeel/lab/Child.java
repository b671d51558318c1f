package io.evenkeel.lab;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** A process of the lab's, with a folder of its own. */
public final class Child {
    public static final Path HOME = Path.of(System.getProperty("lab.home"));
    public static final Path SERVERS = Path.of(System.getProperty("lab.servers"));
    public static final Path JAR = Path.of(System.getProperty("lab.jar"));
    public static final String ENGINE = System.getProperty("lab.engine");

    private static final List<Child> ALL = new CopyOnWriteArrayList<>();
    private static final String LOG_CONFIG = "<Configuration><Appenders><Console name='out'>"
            + "<PatternLayout pattern='%d{ABSOLUTE} %level %c{1} %msg%n%throwable{12}'/></Console></Appenders><Loggers>"
            + "<Logger name='io.evenkeel' level='INFO'/><Root level='WARN'><AppenderRef ref='out'/></Root>"
            + "</Loggers></Configuration>";

    public final Path folder;
    public final Process process;

    private Child(Path folder, Process process) {
        this.folder = folder;
        this.process = process;
        ALL.add(this);
    }

    /** Starts a JVM. A quick one compiles less, so it starts sooner and runs slower. */
    public static Child java(Path folder, int megabytes, boolean isQuick, List<String> arguments) {
        write(folder.resolve("log4j2.xml"), LOG_CONFIG);
        List<String> command = new ArrayList<>(List.of(
                System.getProperty("java.home") + "/bin/java",
                "-Xmx" + megabytes + "m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=" + (isQuick ? 1 : 4),
                "-Djava.net.preferIPv4Stack=true",
                "-Dlog4j.configurationFile=log4j2.xml",
                "-Dlogging.config=log4j2.xml",
                "-Duser.home=" + folder,
                "--add-exports=java.base/jdk.internal.reflect=ALL-UNNAMED"));
        command.addAll(arguments);
        return start(folder, Map.of(), command);
    }

    public static Child start(Path folder, Map<String, String> environment, List<String> command) {
        try {
            ProcessBuilder builder = new ProcessBuilder(command)
                    .directory(Files.createDirectories(folder).toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(ProcessBuilder.Redirect.appendTo(
                            folder.resolve("log").toFile()));
            builder.environment().putAll(environment);
            return new Child(folder, builder.start());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** Runs a short command, and gives what it printed. */
    public static String output(String... command) {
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

    public static void write(Path file, String... lines) {
        try {
            Files.createDirectories(file.getParent());
            Files.write(file, List.of(lines));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public static void killAll() {
        ALL.forEach(Child::kill);
    }

    public String log() {
        try {
            return new String(Files.readAllBytes(folder.resolve("log")), UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    public void await(String what, Callable<Boolean> isReady) {
        Wait.until(folder.getFileName() + " " + what, () -> {
            if (!process.isAlive()) {
                String log = log();
                throw new AssertionError(folder + " has ended:\n" + log.substring(Math.max(0, log.length() - 6000)));
            }
            return isReady.call();
        });
    }

    /** Signals it and its engines together, as a paused machine would. */
    public void signalAll(String signal) {
        signal(signal, Stream.concat(Stream.of(process.toHandle()), process.children()));
    }

    public void signalAlone(String signal) {
        signal(signal, Stream.of(process.toHandle()));
    }

    public void signalEngines(String signal) {
        signal(signal, process.children());
    }

    public void stop() {
        process.toHandle().destroy();
        process.onExit().join();
    }

    public void kill() {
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
