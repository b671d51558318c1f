package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Conditions and operations that the store applies together, or not at all.
 *
 * <p>Each method adds to this commit and returns it, so it is not thread-safe. A key or a value that is past
 * its limit throws {@link InvalidException} at once.
 */
public final class Commit {
    private static final int MOST_VALUE_BYTES = 1 << 20;
    private static final int MOST_BYTES = 16 << 20;

    private final List<Json> conditions = new ArrayList<>();
    private final List<Json> operations = new ArrayList<>();
    private final List<Fence> fences = new ArrayList<>();
    private @Nullable String idempotencyKey;
    private @Nullable String author;
    private @Nullable String message;
    private long bytes;

    private Commit() {}

    /** A commit with no conditions and no operations yet. */
    public static Commit create() {
        return new Commit();
    }

    /** Requires that {@code key} has no entry. */
    public Commit ifAbsent(String key) {
        return require(new Json().with("key", Keys.key(key)).with("exists", false));
    }

    /** Requires that {@code key} has an entry. */
    public Commit ifPresent(String key) {
        return require(new Json().with("key", Keys.key(key)).with("exists", true));
    }

    /** Requires that {@code key} has an entry, last written by {@code version}. */
    public Commit ifVersion(String key, Version version) {
        return require(new Json().with("key", Keys.key(key)).with("version", version.toString()));
    }

    /** Requires that nothing under {@code prefix} was written, deleted or touched after {@code since}. */
    public Commit ifUnchanged(String prefix, Version since) {
        return require(new Json().with("prefix", Keys.prefix(prefix)).with("unchanged_since", since.toString()));
    }

    /** Requires that a pin or a claim still stands. It is then held until the commit's fate is known. */
    public Commit ifFence(Fence fence) {
        fences.add(requireNonNull(fence, "fence"));
        return this;
    }

    /** Writes an entry, with a copy of {@code value}. An empty value is a value. */
    public Commit put(String key, byte[] value) {
        if (value.length > MOST_VALUE_BYTES) {
            throw new InvalidException("the value for " + Keys.quoted(key) + " has " + value.length
                    + " bytes; the limit is 1 MiB, so split it or store it elsewhere");
        }
        if (bytes + value.length > MOST_BYTES) {
            throw new InvalidException("the commit is past the limit of 16 MiB; split it");
        }
        add(Change.Kind.PUT, Keys.key(key), value.clone());
        bytes += value.length;
        return this;
    }

    /** Writes an entry whose value is {@code value} as UTF-8. */
    public Commit put(String key, String value) {
        if (value.codePoints().anyMatch(Keys::isLoneSurrogate)) {
            throw new InvalidException(
                    "the value for " + Keys.quoted(key) + " has half of a surrogate pair; remove it, or put bytes");
        }
        return put(key, value.getBytes(UTF_8));
    }

    /** Writes an entry whose value is {@code value} as JSON, in the form that {@link Entry#json} reads. */
    public Commit putJson(String key, Object value) {
        return put(key, JsonValues.encode(key, requireNonNull(value, "value")));
    }

    /** Deletes an entry, if there is one. */
    public Commit delete(String key) {
        return add(Change.Kind.DELETE, Keys.key(key), null);
    }

    /** Deletes every entry under {@code prefix}, however many. This applies before the commit's puts. */
    public Commit deletePrefix(String prefix) {
        return add(Change.Kind.DELETE_PREFIX, Keys.prefix(prefix), null);
    }

    /** Says that data which lives elsewhere changed at {@code key}. No entry is altered. */
    public Commit touch(String key) {
        return add(Change.Kind.TOUCH, Keys.key(key), null);
    }

    /** Says that data which lives elsewhere changed under {@code prefix}. No entry is altered. */
    public Commit touchPrefix(String prefix) {
        return add(Change.Kind.TOUCH_PREFIX, Keys.prefix(prefix), null);
    }

    /**
     * Names this commit, so that sending it again, from any process, returns the first version and writes nothing. The
     * client's own resends need no name.
     *
     * @param key up to 1,024 ASCII characters, with no space and no double quote
     */
    public Commit idempotencyKey(String key) {
        if (!Request.isHeaderWord(Keys.name("idempotency key", key))) {
            throw new InvalidException("the idempotency key " + Keys.quoted(key)
                    + " cannot go in a header; use ASCII, with no space and no double quote");
        }
        idempotencyKey = key;
        return this;
    }

    /** Who the history is to say made it: by default this user and host. A named token's name takes its place. */
    public Commit author(String author) {
        this.author = Keys.name("author", author);
        return this;
    }

    /** Why it is made, for the history: up to 4,096 bytes. */
    public Commit message(String message) {
        this.message = requireNonNull(message, "message");
        return this;
    }

    @Override
    public String toString() {
        return "a commit of " + operations.size() + " operations";
    }

    /** The guard comes first, so that where several conditions fail, it is the one that is reported. */
    Commit copyGuardedBy(String prefix, Version since) {
        Commit copy = new Commit().ifUnchanged(prefix, since);
        copy.conditions.addAll(conditions);
        copy.operations.addAll(operations);
        copy.fences.addAll(fences);
        copy.idempotencyKey = idempotencyKey;
        copy.author = author;
        copy.message = message;
        copy.bytes = bytes;
        return copy;
    }

    boolean isEmpty() {
        return operations.isEmpty();
    }

    List<Fence> fences() {
        return fences;
    }

    Optional<String> name() {
        return Optional.ofNullable(idempotencyKey);
    }

    Json toJson(@Nullable String defaultAuthor) {
        return new Json()
                .with("if", conditions)
                .with("ops", operations)
                .with("author", author == null ? defaultAuthor : author)
                .with("message", message);
    }

    private Commit require(Json condition) {
        conditions.add(condition);
        return this;
    }

    private Commit add(Change.Kind kind, String key, byte @Nullable [] value) {
        operations.add(new Json().with("op", kind.wireName()).with("key", key).with("value_base64", value));
        return this;
    }
}
