package io.evenkeel;

import static java.util.stream.Collectors.toUnmodifiableList;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One page of the history, from the newest commit back. */
public final class HistoryPage {
    /** Revisions that were pruned, or were written with history off or by release 0.1.0. */
    public static final class Gap {
        private final long first;
        private final long last;

        Gap(Json json) {
            first = json.number("first");
            last = json.number("last");
        }

        /** The oldest of them. */
        public long first() {
            return first;
        }

        /** The newest of them. */
        public long last() {
            return last;
        }
    }

    private final List<CommitRecord> records;
    private final List<Gap> gaps;
    private final @Nullable Long next;

    HistoryPage(Json json) {
        records =
                json.list("records", Json.class).stream().map(CommitRecord::new).collect(toUnmodifiableList());
        gaps = json.list("gaps", Json.class).stream().map(Gap::new).collect(toUnmodifiableList());
        next = json.has("next") ? (Long) json.number("next") : null;
    }

    /** The commits that were asked for. */
    public List<CommitRecord> records() {
        return records;
    }

    /** Where in this stretch nothing is known, newest first. */
    public List<Gap> gaps() {
        return gaps;
    }

    /** If there may be more, what to pass as {@code before} for the next page. */
    public Optional<Long> next() {
        return Optional.ofNullable(next);
    }
}
