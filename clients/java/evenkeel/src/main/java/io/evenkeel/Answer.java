package io.evenkeel;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The answer to one sync, with all its pages. */
final class Answer {
    final Version version;
    final long revision;
    final boolean isReset;
    final long validForNanos;
    final List<Change> changes;
    final List<Entry> entries = new ArrayList<>();

    Answer(Json json) {
        version = json.version();
        revision = json.number("revision");
        isReset = json.flag("reset");
        validForNanos = MILLISECONDS.toNanos(json.number("valid_for_ms"));
        List<Change> listed = new ArrayList<>();
        for (Json change : json.list("changes", Json.class)) {
            listed.add(new Change(change));
        }
        changes = Collections.unmodifiableList(listed);
    }

    /** Returns the key that the next page follows, or null after the last. */
    @Nullable
    String addPage(Json page) {
        for (Json entry : page.list("entries", Json.class)) {
            entries.add(new Entry(entry));
        }
        return page.textOrNull("next");
    }
}
