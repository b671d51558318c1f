package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Who changed what, what it was before, and undoing it. Each call asks the store. Get one from {@link Evenkeel#history}. */
public final class History {
    private static final int DEFAULT_LIMIT = 100;
    /** A call may have to read far back. */
    private static final Duration TIMEOUT = Duration.ofMinutes(1);

    private final Settings settings;
    private final Replica replica;
    private final Reads reads;

    History(Settings settings, Replica replica, Reads reads) {
        this.settings = settings;
        this.replica = replica;
        this.reads = reads;
    }

    /** The newest 100 commits that changed or touched anything under {@code prefix}. They have no diffs. */
    public HistoryPage log(String prefix) {
        return log(prefix, null, DEFAULT_LIMIT);
    }

    /**
     * As {@link #log(String)}, for any page.
     *
     * @param before the last page's {@link HistoryPage#next}, or null for the first
     * @param limit from 1 to 1,000
     */
    public HistoryPage log(String prefix, @Nullable Long before, int limit) {
        return page("/v1/log?prefix=" + encoded(Keys.prefix(prefix)), before, limit);
    }

    /** The newest 100 commits that wrote or deleted {@code key}, each with the diff of that key. */
    public HistoryPage of(String key) {
        return of(key, null, DEFAULT_LIMIT);
    }

    /** As {@link #of(String)}, for any page. */
    public HistoryPage of(String key, @Nullable Long before, int limit) {
        return page("/v1/history?key=" + encoded(Keys.key(key)), before, limit);
    }

    /**
     * One commit, with a diff of each entry that it wrote or deleted.
     *
     * @throws UnknownVersionException if the history has no record of it
     */
    public CommitRecord show(Version version) {
        return new CommitRecord(get("/v1/commits/" + encoded(version.toString())));
    }

    /**
     * The value that {@code key} had at a version. Empty if it had no entry.
     *
     * @throws UnknownVersionException if a gap in the history hides it, or it has been purged
     */
    public Optional<byte[]> getAt(String key, Version version) {
        return new PastValue(get("/v1/commits/" + encoded(version.toString()) + "/entry?key=" + encoded(Keys.key(key))))
                .bytes();
    }

    /**
     * Puts back all that a commit replaced, in one commit, which this client then reads as it does its own.
     *
     * @throws ConflictException if any of those keys has changed since, or the old values were not kept
     * @throws IndeterminateException if no answer came. It is safe to call again: a second revert is a conflict
     */
    public Version revert(Version version) {
        return revert(version, null, null);
    }

    /** As {@link #revert(Version)}, with what {@link Commit#author} and {@link Commit#message} take, or null. */
    public Version revert(Version version, @Nullable String author, @Nullable String message) {
        replica.checkMayWait();
        Json body = new Json()
                .with("version", version)
                .with("author", author == null ? settings.author : author)
                .with("message", message);
        Reply reply = reads.session(giveUp()).call(new Request("POST", "/v1/revert", TIMEOUT).body(body));
        if (reply.outcome == Reply.Outcome.LOST) {
            throw new IndeterminateException(
                    "the revert was sent and no answer came, so it may have applied; read the log to find out");
        }
        Version reverted = reply.json().version();
        reads.readOwnWrite(Freshness.atLeast(reverted));
        return reverted;
    }

    private HistoryPage page(String path, @Nullable Long before, int limit) {
        return new HistoryPage(get(path + "&limit=" + limit + (before == null ? "" : "&before=" + before)));
    }

    private Json get(String path) {
        return reads.ask(session -> new Request("GET", path, TIMEOUT), giveUp()).json();
    }

    private static long giveUp() {
        return System.nanoTime() + Reads.WINDOW_NANOS;
    }

    private static String encoded(String text) {
        return URLEncoder.encode(text, UTF_8);
    }
}
