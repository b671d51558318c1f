package io.evenkeel;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A table that is declared as tracked, as the cluster's last check found it. */
public final class TrackedTable {
    private final String table;
    private final String keyTemplate;
    private final @Nullable String fault;

    TrackedTable(Json json) {
        table = json.text("table");
        keyTemplate = json.text("key");
        fault = json.textOrNull("fault");
    }

    /** The table's name. */
    public String table() {
        return table;
    }

    /** The template of the key that its writes touch. */
    public String keyTemplate() {
        return keyTemplate;
    }

    /** Why its writes are not being recorded. Empty if they are. */
    public Optional<String> fault() {
        return Optional.ofNullable(fault);
    }

    @Override
    public String toString() {
        return table + " -> " + keyTemplate + (fault == null ? "" : " (" + fault + ")");
    }
}
