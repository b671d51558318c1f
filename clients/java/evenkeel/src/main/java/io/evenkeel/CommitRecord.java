package io.evenkeel;

import static java.util.stream.Collectors.toUnmodifiableList;

import java.time.Instant;
import java.util.List;

/** One commit, as the history has it. */
public final class CommitRecord {
    /** One entry, just before the commit and just after it. */
    public static final class Diff {
        private final String key;
        private final PastValue before;
        private final PastValue after;

        Diff(Json json) {
            key = json.text("key");
            before = new PastValue(json.object("before"));
            after = new PastValue(json.object("after"));
        }

        /** The key. */
        public String key() {
            return key;
        }

        /** What the commit replaced. */
        public PastValue before() {
            return before;
        }

        /** What it left. */
        public PastValue after() {
            return after;
        }
    }

    private final Version version;
    private final Instant time;
    private final String author;
    private final String message;
    private final List<Change> changes;
    private final boolean hasValues;
    private final List<Diff> diffs;

    CommitRecord(Json json) {
        version = json.version();
        time = Instant.parse(json.text("time"));
        author = json.text("author");
        message = json.text("message");
        changes = json.list("changes", Json.class).stream().map(Change::new).collect(toUnmodifiableList());
        hasValues = json.flag("has_values");
        diffs = json.list("diffs", Json.class).stream().map(Diff::new).collect(toUnmodifiableList());
    }

    /** The commit's version. */
    public Version version() {
        return version;
    }

    /** When it was applied: by the store's clock where there is SQL, and otherwise by its engine's. */
    public Instant time() {
        return time;
    }

    /** Who made it. */
    public String author() {
        return author;
    }

    /** Why, or nothing. */
    public String message() {
        return message;
    }

    /** Its operations. Touches past the first 100 are listed as one touch of everything. */
    public List<Change> changes() {
        return changes;
    }

    /** False if the values that it replaced were too many or too large to keep. */
    public boolean hasValues() {
        return hasValues;
    }

    /** What it did to each entry, in key order. {@link History#log} leaves this empty. */
    public List<Diff> diffs() {
        return diffs;
    }

    @Override
    public String toString() {
        return version + " at " + time + " by " + Keys.quoted(author);
    }
}
