package io.evenkeel;

import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A point in one namespace's history. Its text is opaque, and safe in a URL or a header.
 *
 * <p>Versions have no order. To ask whether a client has one, read with {@link Freshness#atLeast}.
 */
public final class Version {
    private static final Pattern TEXT = Pattern.compile("[A-Za-z0-9._~-]{1,200}");

    private final String text;

    private Version(String text) {
        this.text = text;
    }

    /**
     * The version whose {@link #toString} gave this text. The engine judges it when it is used.
     *
     * @throws InvalidException if it cannot be a version
     */
    public static Version parse(String text) {
        if (!TEXT.matcher(text).matches()) {
            throw new InvalidException(
                    Keys.quoted(text) + " is not a version; pass one exactly as a write or a read returned it");
        }
        return new Version(text);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Version && text.equals(((Version) other).text);
    }

    @Override
    public int hashCode() {
        return text.hashCode();
    }

    @Override
    public String toString() {
        return text;
    }
}
