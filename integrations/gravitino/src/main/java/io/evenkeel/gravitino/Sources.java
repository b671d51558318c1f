package io.evenkeel.gravitino;

import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/**
 * The keys, as {@code tracking.toml} has them touched, of the rows that a value is built from. Where a row's id is not
 * known, all of its kind count. What is not known here at all depends on everything.
 */
final class Sources {
    static final String ALL = "gravitino/";

    private static final List<String> BY_NAME = List.of("METALAKE", "CATALOG", "SCHEMA");
    private static final Set<String> IN_SCHEMA = Set.of("TABLE", "VIEW", "FILESET", "TOPIC", "FUNCTION", "MODEL");
    private static final Set<String> IN_METALAKE = Set.of("TAG", "POLICY", "USER", "GROUP", "JOB", "JOB_TEMPLATE");

    /** These hold the names of entities of another kind. */
    private static final Map<String, String> NAMES_OTHERS =
            Map.of("USER", "ROLE", "GROUP", "ROLE", "JOB", "JOB_TEMPLATE");

    final Set<String> keys = new HashSet<>();
    final Set<String> prefixes = new HashSet<>();

    /** @param ids gives an entity's id, if that is at hand */
    static Sources of(Name name, Function<Name, Optional<Long>> ids) {
        Sources sources = new Sources();
        Name entity = name.related("");
        sources.addEntity(entity, ids);
        switch (name.relation) {
            case "":
                break;
            case "TAG_METADATA_OBJECT_REL":
                sources.addAttached("TAG", "tags_of", entity, ids);
                break;
            case "POLICY_METADATA_OBJECT_REL":
                sources.addAttached("POLICY", "policies_of", entity, ids);
                break;
            case "OWNER_REL":
                sources.addOwner(ids.apply(entity));
                break;
            default:
                sources.prefixes.add(ALL);
        }
        return sources;
    }

    static Sources ofOwner(long objectId) {
        Sources sources = new Sources();
        sources.addOwner(Optional.of(objectId));
        return sources;
    }

    private void addEntity(Name name, Function<Name, Optional<Long>> ids) {
        if (BY_NAME.contains(name.kind)) {
            addNames(name.path);
        } else if (IN_SCHEMA.contains(name.kind) || IN_METALAKE.contains(name.kind)) {
            addNames(name.path.subList(0, IN_SCHEMA.contains(name.kind) ? name.path.size() - 1 : 1));
            add(name.kind, ids.apply(name));
            Optional.ofNullable(NAMES_OTHERS.get(name.kind)).ifPresent(kind -> add(kind, Optional.empty()));
        } else if (name.kind.equals("MODEL_VERSION")) {
            addEntity(new Name("MODEL", name.path.subList(0, name.path.size() - 1), ""), ids);
        } else {
            prefixes.add(ALL);
        }
    }

    private void addNames(List<String> path) {
        for (int level = 0; level < Math.min(path.size(), BY_NAME.size()); level++) {
            // A trigger cuts a name at its first control character, and touches all that begins with the rest.
            String key = prefix(BY_NAME.get(level)) + path.get(level).replaceFirst("(?s)\\p{Cc}.*", "");
            keys.add(key);
            // MySQL finds a name that is asked for with spaces after it.
            keys.add(key.stripTrailing());
        }
    }

    private void addAttached(String kind, String relation, Name object, Function<Name, Optional<Long>> ids) {
        if (object.kind.equals(kind)) {
            // Asked of a tag or a policy, it lists objects of any kind by their full names.
            prefixes.add(ALL);
        } else {
            add(relation, ids.apply(object));
            add(kind, Optional.empty());
        }
    }

    private void addOwner(Optional<Long> objectId) {
        add("owner_of", objectId);
        List.of("USER", "GROUP", "ROLE").forEach(kind -> add(kind, Optional.empty()));
    }

    private void add(String kind, Optional<Long> id) {
        id.ifPresentOrElse(known -> keys.add(prefix(kind) + known), () -> prefixes.add(prefix(kind)));
    }

    private static String prefix(String kind) {
        return ALL + kind.toLowerCase(Locale.ROOT) + "/";
    }
}
