package io.evenkeel;

import java.util.Comparator;

/** The rules for keys and prefixes. */
final class Keys {
    /** The order of UTF-8 bytes. {@link String#compareTo} differs, since it puts surrogates before U+E000. */
    static final Comparator<String> BYTE_ORDER = Keys::compare;

    private static final int MOST_BYTES = 1024;
    private static final int SHOWN_CHARS = 120;

    private Keys() {}

    static String key(String key) {
        return name("key", key);
    }

    static String prefix(String prefix) {
        return text("prefix", prefix);
    }

    static String name(String what, String name) {
        if (name.isEmpty()) {
            throw new InvalidException("the " + what + " is empty; give it 1 to 1,024 bytes");
        }
        return text(what, name);
    }

    /** Users' text as it appears in a message: quoted, escaped and short. */
    static String quoted(String text) {
        return '"' + oneLine(text, SHOWN_CHARS).replace("\"", "\\\"") + '"';
    }

    static String oneLine(String text, int mostChars) {
        StringBuilder line = new StringBuilder();
        text.codePoints().limit(mostChars).forEach(point -> {
            if (Character.isISOControl(point) || isLoneSurrogate(point)) {
                line.append(String.format("\\u%04x", point));
            } else {
                line.appendCodePoint(point);
            }
        });
        return text.codePointCount(0, text.length()) > mostChars ? line + "..." : line.toString();
    }

    static boolean isLoneSurrogate(int point) {
        return point >= Character.MIN_SURROGATE && point <= Character.MAX_SURROGATE;
    }

    private static String text(String what, String text) {
        int bytes = 0;
        for (int at = 0; at < text.length(); ) {
            int point = text.codePointAt(at);
            if (Character.isISOControl(point) || isLoneSurrogate(point)) {
                String fault = isLoneSurrogate(point) ? "half of a surrogate pair" : "a control character";
                throw new InvalidException("the " + what + " " + quoted(text) + " has " + fault + "; remove it");
            }
            bytes += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
            at += Character.charCount(point);
        }
        if (bytes > MOST_BYTES) {
            throw new InvalidException(
                    "the " + what + " " + quoted(text) + " has " + bytes + " bytes; shorten it to the limit of 1,024");
        }
        return text;
    }

    private static int compare(String a, String b) {
        int shared = Math.min(a.length(), b.length());
        for (int at = 0; at < shared; at++) {
            if (a.charAt(at) != b.charAt(at)) {
                return Integer.compare(a.codePointAt(at), b.codePointAt(at));
            }
        }
        return a.length() - b.length();
    }
}
