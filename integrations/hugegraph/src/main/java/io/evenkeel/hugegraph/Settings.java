package io.evenkeel.hugegraph;

import static org.apache.hugegraph.config.OptionChecker.rangeInt;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import org.apache.commons.configuration2.Configuration;
import org.apache.hugegraph.config.ConfigOption;
import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.config.OptionHolder;
import org.apache.hugegraph.config.OptionSpace;
import org.apache.hugegraph.config.ServerOptions;

/** The {@code evenkeel.} options. A graph's file outranks the server's, then come system properties and the environment. */
final class Settings {
    /** Not the user's: it marks the configuration of a graph that was made through the API. */
    static final String STAMP = "evenkeel.stamp";

    private static final Options OPTIONS = new Options();
    private static final ConfigOption<Boolean> ENABLED =
            OPTIONS.add(new ConfigOption<>("evenkeel.enabled", "Whether Evenkeel keeps schemas in step.", true));
    private static final ConfigOption<String> STORE = OPTIONS.add(
            new ConfigOption<>("evenkeel.store", "The URL of Evenkeel's store, in place of the graph's own.", ""));
    private static final ConfigOption<String> GRAPHS_STORE = OPTIONS.add(
            new ConfigOption<>("evenkeel.graphs_store", "The URL of the store that lists the graphs, or 'off'.", ""));
    private static final ConfigOption<String> NAMESPACE =
            OPTIONS.add(new ConfigOption<>("evenkeel.namespace", "The history inside the store.", "default"));
    private static final ConfigOption<Integer> LEASE = OPTIONS.add(new ConfigOption<>(
            "evenkeel.lease", "Seconds to serve without hearing from the store.", rangeInt(2, 86_400), 15));
    private static final ConfigOption<Integer> RETENTION = OPTIONS.add(new ConfigOption<>(
            "evenkeel.retention",
            "Seconds that changes are kept to catch up from.",
            rangeInt(60, Integer.MAX_VALUE),
            300));
    private static final ConfigOption<Integer> COMPARE_INTERVAL = OPTIONS.add(new ConfigOption<>(
            "evenkeel.compare_interval", "Seconds between comparisons of the stored schema.", rangeInt(1, 86_400), 5));
    private static final ConfigOption<Integer> TASK_TIMEOUT = OPTIONS.add(new ConfigOption<>(
            "evenkeel.task_timeout", "Seconds that a build or a removal waits for others.", rangeInt(1, 86_400), 600));
    private static final ConfigOption<Boolean> SERVE_STALE = OPTIONS.add(
            new ConfigOption<>("evenkeel.serve_stale", "Whether to use the cached schema when out of step.", false));
    private static final ConfigOption<Boolean> LEGACY_EVENT = OPTIONS.add(
            new ConfigOption<>("evenkeel.legacy_event", "Whether to send HugeGraph's own schema events.", true));

    /** What {@code evenkeel nodes} calls this server. A program that embeds a graph has no such name. */
    final Optional<String> serverId;

    private final List<Configuration> files;

    private Settings(List<Configuration> files, Optional<String> serverId) {
        this.files = files;
        this.serverId = serverId;
    }

    /** Has HugeGraph check these options in its files, as it does its own. */
    static void register() {
        OPTIONS.add(new ConfigOption<>(STAMP, "When the graph was made. Evenkeel sets it.", 0L));
        OptionSpace.register("evenkeel", OPTIONS);
    }

    static Settings ofProcess() {
        return new Settings(List.of(), Optional.empty());
    }

    static Settings ofServer(HugeConfig server) {
        return new Settings(List.of(), Optional.of(server.get(ServerOptions.SERVER_ID))).with(server);
    }

    /** These settings, with those in {@code file} over them. */
    Settings with(Configuration file) {
        file.getKeys("evenkeel").forEachRemaining(key -> {
            if (!OPTIONS.options().containsKey(key)) {
                throw new IllegalArgumentException("there is no option called " + key + "; choose among "
                        + new TreeSet<>(OPTIONS.options().keySet()));
            }
        });
        List<Configuration> all = new ArrayList<>(files);
        all.add(0, file);
        return new Settings(all, serverId);
    }

    boolean isEnabled() {
        return get(ENABLED);
    }

    Optional<String> store() {
        return Optional.of(get(STORE).trim()).filter(url -> !url.isEmpty());
    }

    Optional<String> graphsStore() {
        return Optional.of(get(GRAPHS_STORE).trim()).filter(url -> !url.isEmpty());
    }

    String namespace() {
        return get(NAMESPACE);
    }

    Duration lease() {
        return Duration.ofSeconds(get(LEASE));
    }

    /** How long a request waits for other servers. It outlasts a dead one's lease. */
    Duration requestTimeout() {
        return lease().plusSeconds(5);
    }

    Duration retention() {
        return Duration.ofSeconds(get(RETENTION));
    }

    Duration compareInterval() {
        return Duration.ofSeconds(get(COMPARE_INTERVAL));
    }

    Duration taskTimeout() {
        return Duration.ofSeconds(get(TASK_TIMEOUT));
    }

    boolean servesStale() {
        return get(SERVE_STALE);
    }

    boolean sendsLegacyEvent() {
        return get(LEGACY_EVENT);
    }

    private <T> T get(ConfigOption<T> option) {
        String name = option.name();
        return text(name)
                .or(() -> Optional.ofNullable(System.getProperty(name)))
                .or(() ->
                        Optional.ofNullable(System.getenv(name.replace('.', '_').toUpperCase(Locale.ROOT))))
                .map(option::parseConvert)
                .orElse(option.defaultValue());
    }

    private Optional<String> text(String key) {
        return files.stream()
                .map(file -> file.getProperty(key))
                .filter(Objects::nonNull)
                .findFirst()
                .map(String::valueOf);
    }

    private static final class Options extends OptionHolder {
        <T> ConfigOption<T> add(ConfigOption<T> option) {
            options.put(option.name(), option);
            return option;
        }
    }
}
