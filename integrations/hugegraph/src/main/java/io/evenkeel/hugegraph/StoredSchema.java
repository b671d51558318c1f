package io.evenkeel.hugegraph;

import java.util.List;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.type.HugeType;
import org.jspecify.annotations.Nullable;

/** A graph's schema where HugeGraph keeps it, with no cache. Each element that is read is the caller's own. */
interface StoredSchema {
    @Nullable
    SchemaElement read(HugeType type, Id id);

    @Nullable
    SchemaElement read(HugeType type, String name);

    List<SchemaElement> readAll(HugeType type);

    /** As {@link #readAll}, but sure to reflect every write that was answered before the call. */
    List<SchemaElement> readAllFresh(HugeType type);

    void add(SchemaElement element);

    void update(SchemaElement element);

    void remove(SchemaElement element);

    /** Tells servers without the plugin of a change, in the way that HugeGraph does on this backend. */
    void sendLegacyEvent();
}
