package io.evenkeel;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/**
 * The program to run as the engine. One from the jar is on disk only until it has started, so a JVM that is killed
 * leaves no file, and nothing that cleans temporary folders can break a restart.
 */
final class EngineBinary implements AutoCloseable {
    private static final int MOST_TRIES = 10;

    private final Path file;
    private final boolean isUnpacked;

    private EngineBinary(Path file, boolean isUnpacked) {
        this.file = file;
        this.isUnpacked = isUnpacked;
    }

    static EngineBinary find(Settings settings) {
        if (settings.engineBinary != null) {
            return new EngineBinary(settings.engineBinary, false);
        }
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        URL packed = EngineBinary.class.getResource("engine/" + platform + "/evenkeel");
        if (packed == null) {
            throw new IncompatibleException("this jar has no engine for " + platform + "; use an -all.jar that was"
                    + " built on this platform, set EVENKEEL_BIN to an evenkeel binary, or give the URLs of servers");
        }
        Path parent = settings.engineDirectory;
        try {
            // A temporary directory has a name that nobody can guess, and only its owner may enter it.
            Path folder = Files.createTempDirectory(Files.createDirectories(parent.toAbsolutePath()), "evenkeel-");
            EngineBinary binary = new EngineBinary(folder.resolve("evenkeel"), true);
            binary.unpack(packed);
            return binary;
        } catch (IOException cause) {
            throw new IncompatibleException(
                    "cannot unpack the engine in " + parent + " (" + cause + "); name a folder that can be written with"
                            + " engineDirectory() or EVENKEEL_ENGINE_DIR, or set EVENKEEL_BIN",
                    cause);
        }
    }

    Process start(Map<String, String> environment) {
        ProcessBuilder builder = new ProcessBuilder(file.toString(), "engine");
        builder.environment().clear();
        builder.environment().putAll(environment);
        Backoff backoff = new Backoff(5, 200);
        for (int tries = 1; ; tries++) {
            try {
                return builder.start();
            } catch (IOException cause) {
                // A process that another thread started while the file was being written holds it for a moment.
                boolean isBusy = String.valueOf(cause.getMessage()).contains("Text file busy");
                if (!isBusy || tries == MOST_TRIES || !backoff.pause()) {
                    throw new IncompatibleException(
                            "cannot run the engine (" + cause.getMessage() + "); " + remedy(), cause);
                }
            }
        }
    }

    @Override
    public void close() {
        if (isUnpacked) {
            try {
                Files.deleteIfExists(file);
                Files.deleteIfExists(file.getParent());
            } catch (IOException cause) {
                Log.CLIENT.warn("cannot remove " + file + " (" + cause + "); remove it yourself");
            }
        }
    }

    private void unpack(URL packed) throws IOException {
        try (InputStream bytes = packed.openStream()) {
            Files.copy(bytes, file);
            if (!file.toFile().setExecutable(true)) {
                throw new IOException("it cannot be made executable");
            }
        } catch (IOException failure) {
            close();
            throw failure;
        }
    }

    private String remedy() {
        return isUnpacked
                ? "if that folder is mounted noexec, name another with engineDirectory() or EVENKEEL_ENGINE_DIR, or"
                        + " install the evenkeel binary and set EVENKEEL_BIN"
                : "point EVENKEEL_BIN at an executable evenkeel binary, in a folder that is not mounted noexec";
    }
}
