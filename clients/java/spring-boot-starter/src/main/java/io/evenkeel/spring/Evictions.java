package io.evenkeel.spring;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toCollection;

import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/** The evictions that a call or a transaction has gathered. */
final class Evictions {
    private final Set<Eviction> all = new LinkedHashSet<>();
    /** Spring promises these whatever becomes of the call: {@code beforeInvocation}, and its methods on a cache. */
    private final Set<Eviction> unconditional = new LinkedHashSet<>();

    /** The same, with the whole of each cache in place of more than {@code mostKeys} of its keys. */
    static Set<Eviction> folded(Collection<Eviction> evictions, int mostKeys) {
        Map<String, Long> counts = evictions.stream().collect(groupingBy(Eviction::prefix, counting()));
        return evictions.stream()
                .map(each -> counts.getOrDefault(each.prefix(), 0L) > mostKeys ? Eviction.whole(each.prefix()) : each)
                .collect(toCollection(LinkedHashSet::new));
    }

    synchronized void add(Eviction eviction, boolean isUnconditional) {
        all.add(eviction);
        if (isUnconditional) {
            unconditional.add(eviction);
        }
    }

    void addAll(Evictions others) {
        Set<Eviction> certain = others.unconditional();
        others.all().forEach(eviction -> add(eviction, certain.contains(eviction)));
    }

    synchronized boolean covers(String prefix, String key) {
        return !all.isEmpty() && (all.contains(new Eviction(prefix, key)) || all.contains(Eviction.whole(prefix)));
    }

    synchronized Set<Eviction> all() {
        return new LinkedHashSet<>(all);
    }

    synchronized Set<Eviction> unconditional() {
        return new LinkedHashSet<>(unconditional);
    }
}
