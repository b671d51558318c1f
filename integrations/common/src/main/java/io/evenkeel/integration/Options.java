package io.evenkeel.integration;

import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelBuilder;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;

/** Settings that a host keeps as text under one prefix. A faulty one is an {@code IllegalArgumentException}. */
public final class Options {
    private static final Set<String> OF_CLIENT = Set.of("store", "token", "namespace", "name", "lease", "retention");

    private final String prefix;
    private final Map<String, String> values = new HashMap<>();

    /** Refuses any name but the client's and the host's {@code own}. */
    public Options(String prefix, Map<String, String> all, String... own) {
        this.prefix = prefix;
        Set<String> known = new TreeSet<>(OF_CLIENT);
        known.addAll(List.of(own));
        all.forEach((key, value) -> {
            if (key.regionMatches(true, 0, prefix, 0, prefix.length())) {
                String name = key.substring(prefix.length()).toLowerCase(Locale.ROOT);
                if (!known.contains(name)) {
                    throw new IllegalArgumentException(
                            "there is no setting called " + key + "; after '" + prefix + "' choose among " + known);
                }
                values.put(name, value.strip());
            }
        });
    }

    public Optional<String> text(String name) {
        return Optional.ofNullable(values.get(name)).filter(value -> !value.isEmpty());
    }

    public boolean isOn(String name) {
        String value = text(name).orElse("false");
        if (!value.matches("(?i)true|false")) {
            throw new IllegalArgumentException(prefix + name + " is '" + value + "'; give true or false");
        }
        return Boolean.parseBoolean(value);
    }

    public Duration seconds(String name, int otherwise) {
        String value = text(name).orElse(Integer.toString(otherwise));
        if (!value.matches("0*[1-9]\\d{0,8} ?s?")) {
            throw new IllegalArgumentException(prefix + name + " is '" + value + "'; give whole seconds, such as 15");
        }
        return Duration.ofSeconds(Long.parseLong(value.replaceAll("\\D", "")));
    }

    public String namespace() {
        return text("namespace").orElse("default");
    }

    public Duration lease() {
        return seconds("lease", 15);
    }

    /** A client that only listens. It keeps no history and few changes, since one that is away for longer just fills its cache again. */
    public EvenkeelBuilder client(String store) {
        EvenkeelBuilder builder = Evenkeel.builder(store)
                .namespace(namespace())
                .lease(lease())
                .retention(seconds("retention", 300))
                .history(false)
                .noMirror();
        text("name").ifPresent(builder::name);
        text("token").ifPresent(builder::token);
        return builder;
    }
}
