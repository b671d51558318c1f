package io.evenkeel;

import static io.evenkeel.Rig.until;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An {@code evenkeel serve} that keeps its port when it is started again. */
final class Server {
    private static final Pattern ADDRESS = Pattern.compile("https?://127\\.0\\.0\\.1:(\\d+)");

    private final Rig rig;
    private final List<String> options;
    private Process process;
    private String url;
    private String port = "0";

    Server(Rig rig, String store, String... options) throws Exception {
        this.rig = rig;
        this.options = new ArrayList<>(List.of("--store", store));
        this.options.addAll(List.of(options));
        start();
    }

    void start() throws Exception {
        List<String> command = new ArrayList<>(List.of(Rig.binary(), "serve", "--listen", "127.0.0.1:" + port));
        command.addAll(options);
        Path log = Files.createTempFile(rig.folder, "server", ".log");
        process = rig.own(new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()));
        Pattern listening = Pattern.compile("(?i)listening.*?" + ADDRESS + ".*\n");
        until(() ->
                !process.isAlive() || listening.matcher(Files.readString(log)).find());
        Matcher line = listening.matcher(Files.readString(log));
        assertThat(line.find()).as(Files.readString(log)).isTrue();
        Matcher address = ADDRESS.matcher(line.group());
        assertThat(address.find()).isTrue();
        url = address.group();
        port = address.group(1);
    }

    String url() {
        return url;
    }

    long pid() {
        return process.pid();
    }

    boolean isAlive() {
        return process.isAlive();
    }

    void kill() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }
}
