package io.evenkeel.gravitino;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What is cached: an entity, or the list of those that it has one relation to. */
final class Name {
    /** As Gravitino's entity types are called, such as {@code TABLE}. */
    final String kind;

    /** From the metalake down. */
    final List<String> path;

    /** As Gravitino's relations are called, or empty for the entity itself. */
    final String relation;

    Name(String kind, List<String> path, String relation) {
        this.kind = kind;
        this.path = path;
        this.relation = relation;
    }

    static Name of(String kind, String... path) {
        return new Name(kind, List.of(path), "");
    }

    Name related(String by) {
        return new Name(kind, path, by);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        if (!(other instanceof Name)) {
            return false;
        }
        Name name = (Name) other;
        return kind.equals(name.kind) && path.equals(name.path) && relation.equals(name.relation);
    }

    @Override
    public int hashCode() {
        return (kind.hashCode() * 31 + path.hashCode()) * 31 + relation.hashCode();
    }
}
