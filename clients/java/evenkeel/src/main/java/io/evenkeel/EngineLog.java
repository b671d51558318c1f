package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.System.Logger.Level;
import java.util.Locale;
import java.util.Map;

/** Passes the engine's log on to the host's. */
final class EngineLog {
    private static final int MOST_CHARS = 4000;
    private static final Map<String, Level> LEVELS =
            Map.of("ERROR", Level.ERROR, "WARN", Level.WARNING, "INFO", Level.INFO);

    private EngineLog() {}

    /** Returns when the engine has ended. */
    static void passOn(InputStream log) {
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(log, UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                passOn(line);
            }
        } catch (IOException ended) {
            // Killing a process closes its streams.
        }
    }

    private static void passOn(String line) {
        Level level = Level.WARNING;
        String text = line;
        try {
            Json record = Json.parse(line.getBytes(UTF_8));
            level = LEVELS.getOrDefault(record.text("level").toUpperCase(Locale.ROOT), Level.DEBUG);
            String fields = new String(
                    record.without("level", "message", "timestamp", "target").toBytes(), UTF_8);
            text = record.text("message") + (fields.equals("{}") ? "" : " " + fields);
        } catch (IOException | IncompatibleException notARecord) {
            // A panic, or the loader's complaint, is passed on as it is.
        }
        Log.ENGINE.log(level, Keys.oneLine(text, MOST_CHARS), null);
    }
}
