package io.evenkeel;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** How fresh a read must be. */
public final class Freshness {
    enum Kind {
        DEFAULT,
        AT_LEAST,
        MAX_AGE,
        LATEST,
        ANY
    }

    private static final Freshness DEFAULT = new Freshness(Kind.DEFAULT, null, Duration.ZERO);
    private static final Freshness LATEST = new Freshness(Kind.LATEST, null, Duration.ZERO);
    private static final Freshness ANY = new Freshness(Kind.ANY, null, Duration.ZERO);

    final Kind kind;
    final @Nullable Version version;
    final Duration age;

    private Freshness(Kind kind, @Nullable Version version, Duration age) {
        this.kind = kind;
        this.version = version;
        this.age = age;
    }

    /** Reflects every commit older than the lease. It costs nothing. */
    public static Freshness byDefault() {
        return DEFAULT;
    }

    /** As the default, and reflects {@code version} too. It asks the engine unless the client has seen that version. */
    public static Freshness atLeast(Version version) {
        return new Freshness(Kind.AT_LEAST, requireNonNull(version, "version"), Duration.ZERO);
    }

    /** Reflects every commit older than {@code age}. It asks the engine unless its last answer proves that. */
    public static Freshness maxAge(Duration age) {
        if (age.isNegative()) {
            throw new InvalidException("the age is negative; give zero or more");
        }
        return new Freshness(Kind.MAX_AGE, null, age);
    }

    /** Reflects every commit before the read. It always asks the store. */
    public static Freshness latest() {
        return LATEST;
    }

    /** Whatever the client holds, however old. */
    public static Freshness any() {
        return ANY;
    }

    @Override
    public String toString() {
        return kind + (version != null ? " " + version : kind == Kind.MAX_AGE ? " " + age : "");
    }
}
