package io.evenkeel.hugegraph;

import com.google.common.base.Splitter;
import io.evenkeel.Entry;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.apache.commons.configuration2.Configuration;
import org.apache.commons.configuration2.PropertiesConfiguration;

/**
 * What the cluster is told of a graph: its configuration without the secrets, or that it has been dropped. Its stamp
 * is the time of that, raised above any that its writer had seen, so that of two records the later wins.
 */
final class GraphRecord {
    private static final String DROPPED = "evenkeel.dropped";
    private static final String WITHHELD = "evenkeel.withheld";
    private static final Pattern SECRET_NAME = Pattern.compile("(?i)password|passwd|secret|credential|tokens?$");
    private static final Pattern SECRET_IN_URL = Pattern.compile("(?i)password=|://[^/]*:[^/]*@");

    final Map<String, String> options;

    private GraphRecord(Map<String, String> options) {
        this.options = options;
    }

    static GraphRecord of(Configuration config, long stamp) {
        Map<String, String> options = new TreeMap<>();
        Set<String> withheld = new TreeSet<>();
        optionsOf(config).forEach((name, value) -> {
            if (isSecret(name, value)) {
                withheld.add(name);
            } else {
                options.put(name, value);
            }
        });
        options.put(WITHHELD, String.join(",", withheld));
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
        options.forEach(config::setProperty);
        config.clearProperty(WITHHELD);
        for (String name : Splitter.on(',').omitEmptyStrings().split(options.getOrDefault(WITHHELD, ""))) {
            String secret = local.stream()
                    .map(GraphRecord::optionsOf)
                    .filter(other ->
                            other.containsKey(name) && purpose(name, other).equals(purpose(name, options)))
                    .map(other -> other.get(name))
                    .findFirst()
                    .orElseThrow(() -> new IllegalStateException("its " + name + " is kept out of the store, and no"
                            + " graph here has one for the same address and account; copy the graph's file from the"
                            + " server that made it into this server's folder of graphs"));
            config.setProperty(name, secret);
        }
        return config;
    }

    /** The options beside a secret that say whom it is shown to. */
    private static Map<String, String> purpose(String secret, Map<String, String> options) {
        String group = secret.substring(0, secret.indexOf('.') + 1);
        Map<String, String> purpose = new HashMap<>(options);
        purpose.entrySet()
                .removeIf(option -> !option.getKey().startsWith(group)
                        || !option.getKey().matches(".*(url|host|hosts|port|username|driver)")
                        || isSecret(option.getKey(), option.getValue()));
        return purpose;
    }

    private static boolean isSecret(String name, String value) {
        return !value.isEmpty()
                && (SECRET_NAME.matcher(name).find()
                        || SECRET_IN_URL.matcher(value).find());
    }

    private static Map<String, String> optionsOf(Configuration config) {
        Map<String, String> options = new HashMap<>();
        config.getKeys().forEachRemaining(name -> options.put(name, String.valueOf(config.getProperty(name))));
        return options;
    }
}
