package io.evenkeel.hugegraph;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;

import com.google.common.hash.Hashing;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.util.JsonUtil;
import org.jspecify.annotations.Nullable;

/**
 * What the cluster has been told of one schema element: its name and a digest. It also keeps the element, but only one
 * that has this digest. A change makes a new notice, so neither a read that trails nor a slow load can be kept as fresh.
 */
final class Notice {
    static final List<HugeType> TYPES =
            List.of(HugeType.PROPERTY_KEY, HugeType.VERTEX_LABEL, HugeType.EDGE_LABEL, HugeType.INDEX_LABEL);

    final Id id;
    final String name;
    private final String text;
    private volatile @Nullable SchemaElement element;

    Notice(Id id, String text) {
        this.id = id;
        this.text = text;
        name = text.substring(text.indexOf(' ') + 1);
    }

    /** The stored form. It is the same for an element as it was written and as it is read back. */
    static String textOf(SchemaElement element) {
        Map<String, Object> fields = new TreeMap<>(element.asMap());
        // HugeGraph keeps most lists of ids as sets, and those that have an order never change.
        fields.replaceAll((name, value) -> value instanceof Collection
                ? ((Collection<?>) value).stream().map(String::valueOf).sorted().collect(toList())
                : value);
        fields.put("userdata", JsonUtil.toJson(new TreeMap<>(element.userdata())));
        return Hashing.murmur3_128().hashString(fields.toString(), UTF_8) + " " + element.name();
    }

    @Nullable
    SchemaElement element() {
        return element;
    }

    boolean describes(SchemaElement loaded) {
        return id.equals(loaded.id()) && text.equals(textOf(loaded));
    }

    void keepIfDescribed(SchemaElement loaded) {
        if (element == null && describes(loaded)) {
            element = loaded;
        }
    }

    void forget() {
        element = null;
    }
}
