package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.commons.configuration2.ex.ConfigurationException;
import org.apache.hugegraph.config.CoreOptions;
import org.apache.hugegraph.config.HugeConfig;

/** This server's folder of graph configurations. */
final class GraphFiles {
    private static final String LIVE = ".properties";
    private static final String RETIRED = ".dropped";

    private final Path folder;

    GraphFiles(Path folder) {
        this.folder = folder;
    }

    /** When the graph was made: as its configuration says, or else when somebody wrote its file. */
    static long stampOf(HugeConfig config) {
        File file = config.file();
        return config.getLong(Settings.STAMP, file == null ? 0 : file.lastModified());
    }

    static String nameOf(HugeConfig config) {
        return config.get(CoreOptions.STORE);
    }

    /** The files that HugeGraph opens at start-up, in the order of their names. */
    List<HugeConfig> live() {
        return read(LIVE);
    }

    /** Also those of dropped graphs, whose secrets a graph that is made again may need. */
    List<HugeConfig> all() {
        List<HugeConfig> all = read(LIVE);
        all.addAll(read(RETIRED));
        return all;
    }

    Optional<HugeConfig> find(String graph) {
        return live().stream().filter(config -> nameOf(config).equals(graph)).findFirst();
    }

    /** A folder that cannot be written costs nothing lasting, since the graph is opened from the store again. */
    void write(HugeConfig config) {
        Path file = folder.resolve(nameOf(config) + LIVE);
        try {
            Path whole = Files.createTempFile(folder, "evenkeel", ".part");
            config.save(whole.toFile());
            Files.move(whole, file, StandardCopyOption.ATOMIC_MOVE);
            config.file(file.toString());
        } catch (IOException | ConfigurationException failure) {
            LOG.warn("Cannot write {}: {}", file, failure.toString());
        }
    }

    /** Renames a dropped graph's file, so that no start-up opens it, and nothing that somebody wrote is lost. */
    void retire(HugeConfig config) {
        File file = config.file();
        if (file == null || !file.exists()) {
            return;
        }
        try {
            Files.move(file.toPath(), folder.resolve(nameOf(config) + RETIRED), StandardCopyOption.REPLACE_EXISTING);
        } catch (IOException failure) {
            LOG.warn("Remove {}, whose graph has been dropped: {}", file, failure.toString());
        }
    }

    private List<HugeConfig> read(String suffix) {
        File[] files = Objects.requireNonNullElse(
                folder.toFile().listFiles((parent, name) -> name.endsWith(suffix)), new File[0]);
        Arrays.sort(files);
        List<HugeConfig> configs = new ArrayList<>();
        for (File file : files) {
            try {
                configs.add(new HugeConfig(file.getPath()));
            } catch (RuntimeException unreadable) {
                LOG.debug("HugeGraph will say what is wrong with {}", file);
            }
        }
        return configs;
    }
}
