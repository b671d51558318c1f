package io.evenkeel.hugegraph;

import com.google.common.collect.Maps;
import io.evenkeel.Entry;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.commons.configuration2.Configuration;
import org.apache.commons.configuration2.PropertiesConfiguration;

/**
 * What the cluster is told of a graph: its configuration without the secrets, or that it has been dropped. Its stamp
 * is the time of that, raised above any that its writer had seen, so that of two records the later wins.
 */
final class GraphRecord {
    private static final String DROPPED = "evenkeel.dropped";
    private static final Pattern SECRET_NAME = Pattern.compile("(?i)password|passwd|secret|credential|tokens?$");
    private static final Pattern SECRET_IN_URL =
            Pattern.compile("(?i)(?<=password=)[^&;]+|(?<=://[^/:@]{0,99}:).+(?=@)");
    private static final String BLANK = "***";

    final Map<String, String> options;

    private GraphRecord(Map<String, String> options) {
        this.options = options;
    }

    static GraphRecord of(Configuration config, long stamp) {
        Map<String, String> options = blankedOptionsOf(config);
        options.put(Settings.STAMP, Long.toString(stamp));
        return new GraphRecord(options);
    }

    static GraphRecord dropped(long stamp) {
        return new GraphRecord(Map.of(DROPPED, "true", Settings.STAMP, Long.toString(stamp)));
    }

    @SuppressWarnings("unchecked")
    static GraphRecord parse(Entry entry) {
        return new GraphRecord(entry.json(Map.class));
    }

    long stamp() {
        return Long.parseLong(options.getOrDefault(Settings.STAMP, "0"));
    }

    boolean isDropped() {
        return options.containsKey(DROPPED);
    }

    /** The whole configuration, with each secret taken from one of this server's that is for the same place and account. */
    PropertiesConfiguration restore(List<? extends Configuration> local) {
        PropertiesConfiguration config = new PropertiesConfiguration();
        options.forEach((name, value) -> config.setProperty(name, value.contains(BLANK) ? borrow(name, local) : value));
        return config;
    }

    private String borrow(String name, List<? extends Configuration> local) {
        return local.stream()
                .filter(other -> purpose(name, blankedOptionsOf(other)).equals(purpose(name, options)))
                .map(other -> String.valueOf(other.getProperty(name)))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("its " + name + " is kept out of the store, and no graph"
                        + " here has one for the same address and account; copy the graph's file from the server that"
                        + " made it into this server's folder of graphs"));
    }

    /** A blanked secret, and the options beside it that say whom it is shown to. */
    private static Map<String, String> purpose(String secret, Map<String, String> options) {
        String group = Pattern.quote(secret.substring(0, secret.indexOf('.') + 1));
        return Maps.filterKeys(
                options, name -> secret.equals(name) || name.matches(group + ".*(url|hosts?|port|username|driver)"));
    }

    private static Map<String, String> blankedOptionsOf(Configuration config) {
        Map<String, String> options = new TreeMap<>();
        config.getKeys().forEachRemaining(name -> {
            String value = String.valueOf(config.getProperty(name));
            boolean isSecret = !value.isEmpty() && SECRET_NAME.matcher(name).find();
            options.put(name, isSecret ? BLANK : SECRET_IN_URL.matcher(value).replaceAll(BLANK));
        });
        return options;
    }
}
