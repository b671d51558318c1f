package io.evenkeel.gravitino;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.evenkeel.TrackedTable;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/** The tracking that the cache relies on. */
final class Triggers {
    static final String FILE = read();

    private static final Pattern DECLARATION = Pattern.compile("table = \"(.*)\"\nkey = \"(.*)\"");

    private Triggers() {}

    /** Each table's key template. */
    static Map<String, String> wanted() {
        Map<String, String> wanted = new LinkedHashMap<>();
        DECLARATION.matcher(FILE).results().forEach(found -> wanted.put(found.group(1), found.group(2)));
        return wanted;
    }

    /** Why some write to Gravitino's tables would go unrecorded, if one would. */
    static Optional<String> fault(List<TrackedTable> tracked) {
        Map<String, String> missing = wanted();
        for (TrackedTable table : tracked) {
            // PostgreSQL's come with their schema.
            String name = table.table().substring(table.table().lastIndexOf('.') + 1);
            if (missing.remove(name, table.keyTemplate()) && table.fault().isPresent()) {
                return Optional.of("the triggers on " + name + " do not work: "
                        + table.fault().get());
            }
        }
        return missing.keySet().stream().findFirst().map(table -> "the table " + table + " is not tracked");
    }

    private static String read() {
        try (InputStream file = requireNonNull(Triggers.class.getResourceAsStream("tracking.toml"))) {
            return new String(file.readAllBytes(), UTF_8);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
