package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URI;
import java.util.UUID;
import java.util.concurrent.ExecutionException;

/** One run of {@code evenkeel engine}. It ends when its standard input closes, as it does however this JVM ends. */
final class EngineProcess {
    private static final long START_SECONDS = 120;
    private static final long STOP_SECONDS = 5;

    final Endpoint endpoint;
    private final Process process;

    private EngineProcess(Process process, Endpoint endpoint) {
        this.process = process;
        this.endpoint = endpoint;
    }

    static EngineProcess start(Settings settings, boolean mayCreate, Threads threads) {
        StoreAccess access = StoreAccess.of(settings);
        try (EngineBinary binary = EngineBinary.find(settings)) {
            Process process = binary.start(EngineEnvironment.forChild(access));
            try {
                threads.start("engine-log", () -> EngineLog.passOn(process.getErrorStream()));
                String token = UUID.randomUUID().toString();
                URI address = greet(process, settingsLine(settings, access, token, mayCreate), threads);
                EngineProcess engine = new EngineProcess(process, new Endpoint(address, token, null, threads));
                threads.start("engine-watch", engine::watch);
                return engine;
            } catch (RuntimeException failure) {
                kill(process);
                throw failure;
            }
        }
    }

    /** Lets the engine leave the cluster, so that no settle waits for it. */
    void stop() {
        endpoint.close();
        try {
            process.getOutputStream().close();
            process.waitFor(STOP_SECONDS, SECONDS);
        } catch (IOException alreadyGone) {
            // It is killed below in any case.
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        kill();
    }

    void kill() {
        endpoint.close();
        kill(process);
    }

    private void watch() {
        try {
            int status = process.waitFor();
            if (!endpoint.isClosed()) {
                Log.CLIENT.warn("the engine ended with status " + status + ", so it is started again");
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
        endpoint.close();
    }

    private static void kill(Process process) {
        boolean wasInterrupted = Thread.interrupted();
        try {
            process.destroyForcibly().waitFor(STOP_SECONDS, SECONDS);
        } catch (InterruptedException interrupted) {
            wasInterrupted = true;
        }
        if (wasInterrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private static Json settingsLine(Settings settings, StoreAccess access, String token, boolean mayCreate) {
        return settings.identity()
                .with("store", access.url)
                .with("token", token)
                .with("user", settings.user)
                .with("password", access.password)
                .with("retention_ms", settings.retention == null ? null : (Object) settings.retention.toMillis())
                .with("create", mayCreate)
                .with("history", settings.keepsHistory);
    }

    private static URI greet(Process process, Json settings, Threads threads) {
        Json greeting;
        try {
            greeting = threads.submit(() -> exchange(process, settings)).get(START_SECONDS, SECONDS);
        } catch (ExecutionException failure) {
            throw Threads.unchecked(failure);
        } catch (java.util.concurrent.TimeoutException silent) {
            throw new UnavailableException("the engine did not start in 2 minutes; check that the store answers");
        } catch (InterruptedException interrupted) {
            throw Threads.interrupted();
        }
        if (!greeting.has("listening")) {
            throw new Reply(Reply.Outcome.REFUSED, greeting).error();
        }
        return URI.create(greeting.text("listening"));
    }

    private static Json exchange(Process process, Json settings) {
        try {
            OutputStream input = process.getOutputStream();
            input.write(settings.toBytes());
            input.write('\n');
            input.flush();
            String line = new BufferedReader(new InputStreamReader(process.getInputStream(), UTF_8)).readLine();
            return Json.parse(line == null ? new byte[0] : line.getBytes(UTF_8));
        } catch (IOException noGreeting) {
            // The parser's message is left out: a program that is no engine may have echoed the settings.
            throw new IncompatibleException("the engine did not say where it listens; see the log io.evenkeel.engine,"
                    + " and if EVENKEEL_BIN is set, point it at an evenkeel binary of this client's release");
        }
    }
}
