package io.evenkeel.hugegraph;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.hugegraph.HugeException;
import org.apache.hugegraph.backend.cache.Cache;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.backend.tx.SchemaTransaction;
import org.apache.hugegraph.schema.EdgeLabel;
import org.apache.hugegraph.schema.IndexLabel;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.type.define.SchemaStatus;
import org.apache.hugegraph.util.Events;
import org.apache.tinkerpop.gremlin.structure.Graph;
import org.jspecify.annotations.Nullable;

/** The schema of a graph on HBase or SQL, which is in tables. Its system elements are only in each server's memory. */
final class TableSchema extends SchemaTransaction implements GuardedSchema {
    private final SharedGraph shared;
    private final StoredSchema stored = new Stored();

    TableSchema(SharedGraph shared) {
        super(shared.params, shared.params.loadSchemaStore());
        this.shared = shared;
    }

    @Override
    public SharedGraph shared() {
        return shared;
    }

    @Override
    public StoredSchema stored() {
        return stored;
    }

    @Override
    public boolean isShared(String name) {
        return !Graph.Hidden.isHidden(name);
    }

    @Override
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    protected <T extends SchemaElement> @Nullable T getSchema(HugeType type, Id id) {
        return id.asLong() < 0 ? super.getSchema(type, id) : (T) shared.reader.get(stored, type, id);
    }

    @Override
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    protected <T extends SchemaElement> @Nullable T getSchema(HugeType type, String name) {
        return isShared(name) ? (T) shared.writer.lookUp(stored, type, name) : super.getSchema(type, name);
    }

    @Override
    @SuppressWarnings("unchecked")
    protected <T extends SchemaElement> List<T> getAllSchema(HugeType type) {
        List<SchemaElement> all = new ArrayList<>(shared.reader.getAll(stored, type));
        // Deleting a user finds its grants through the system's edge labels.
        shared.systemElements.stream().filter(element -> element.type() == type).forEach(all::add);
        return (List<T>) all;
    }

    @Override
    protected void addSchema(SchemaElement element) {
        if (element.system()) {
            super.addSchema(element);
            shared.systemElements.add(element);
        } else if (element instanceof EdgeLabel && ((EdgeLabel) element).isFather()) {
            throw new HugeException(
                    "Can't make '%s' a parent edge label, since this backend would store it as a plain one. Use hstore",
                    element.name());
        } else {
            shared.writer.add(stored, element);
        }
    }

    @Override
    protected void updateSchema(SchemaElement element, @Nullable Consumer<SchemaElement> alter) {
        if (alter != null) {
            alter.accept(element);
        }
        if (element.system()) {
            stored.update(element);
        } else {
            shared.writer.update(stored, element);
        }
    }

    @Override
    public void removeSchema(SchemaElement element) {
        shared.writer.remove(stored, element);
    }

    @Override
    public void updateSchemaStatus(SchemaElement element, SchemaStatus status) {
        if (element.system()) {
            super.updateSchemaStatus(element, status);
        } else {
            shared.writer.setStatus(stored, element, status);
        }
    }

    @Override
    public void addIndexLabel(SchemaLabel base, IndexLabel index) {
        if (index.system()) {
            super.addIndexLabel(base, index);
        } else {
            shared.writer.addIndex(stored, base, index);
        }
    }

    @Override
    public void removeIndexLabelFromBaseLabel(IndexLabel index) {
        shared.writer.detachIndex(stored, index);
    }

    private final class Stored implements StoredSchema {
        @Override
        public @Nullable SchemaElement read(HugeType type, Id id) {
            return TableSchema.super.getSchema(type, id);
        }

        @Override
        public @Nullable SchemaElement read(HugeType type, String name) {
            return TableSchema.super.getSchema(type, name);
        }

        @Override
        public List<SchemaElement> readAll(HugeType type) {
            return TableSchema.super.getAllSchema(type);
        }

        @Override
        public List<SchemaElement> readAllFresh(HugeType type) {
            return readAll(type);
        }

        @Override
        public void add(SchemaElement element) {
            TableSchema.super.addSchema(element);
        }

        @Override
        public void update(SchemaElement element) {
            TableSchema.super.updateSchema(element, null);
        }

        @Override
        public void remove(SchemaElement element) {
            TableSchema.super.removeSchema(element);
        }

        /** HugeGraph passes this on to the servers in {@code rpc.remote_url}. */
        @Override
        @SuppressWarnings("FutureReturnValueIgnored")
        public void sendLegacyEvent() {
            shared.params.schemaEventHub().notify(Events.CACHE, Cache.ACTION_CLEARED, HugeType.SYS_SCHEMA);
        }
    }
}
