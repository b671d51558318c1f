package io.evenkeel.hugegraph;

import java.util.List;
import java.util.function.Consumer;
import org.apache.hugegraph.backend.id.Id;
import org.apache.hugegraph.backend.tx.SchemaTransactionV2;
import org.apache.hugegraph.meta.MetaManager;
import org.apache.hugegraph.schema.IndexLabel;
import org.apache.hugegraph.schema.SchemaElement;
import org.apache.hugegraph.schema.SchemaLabel;
import org.apache.hugegraph.type.HugeType;
import org.apache.hugegraph.type.define.SchemaStatus;
import org.jspecify.annotations.Nullable;

/** The schema of a graph on hstore, which is in PD. */
final class PdSchema extends SchemaTransactionV2 implements GuardedSchema {
    private final SharedGraph shared;
    private final StoredSchema stored = new Stored();

    PdSchema(SharedGraph shared) {
        super(MetaManager.instance().metaDriver(), MetaManager.instance().cluster(), shared.params);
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
        return true;
    }

    @Override
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    protected <T extends SchemaElement> @Nullable T getSchema(HugeType type, Id id) {
        return (T) shared.reader.get(stored, type, id);
    }

    @Override
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    protected <T extends SchemaElement> @Nullable T getSchema(HugeType type, String name) {
        return (T) shared.writer.lookUp(stored, type, name);
    }

    @Override
    @SuppressWarnings("unchecked")
    protected <T extends SchemaElement> List<T> getAllSchema(HugeType type) {
        return (List<T>) shared.reader.getAll(stored, type);
    }

    @Override
    protected void addSchema(SchemaElement element) {
        shared.writer.add(stored, element);
    }

    @Override
    protected void updateSchema(SchemaElement element, @Nullable Consumer<SchemaElement> alter) {
        if (alter != null) {
            alter.accept(element);
        }
        shared.writer.update(stored, element);
    }

    @Override
    public void removeSchema(SchemaElement element) {
        shared.writer.remove(stored, element);
    }

    @Override
    public void updateSchemaStatus(SchemaElement element, SchemaStatus status) {
        shared.writer.setStatus(stored, element, status);
    }

    @Override
    public void addIndexLabel(SchemaLabel base, IndexLabel index) {
        shared.writer.addIndex(stored, base, index);
    }

    @Override
    public void removeIndexLabelFromBaseLabel(IndexLabel index) {
        shared.writer.detachIndex(stored, index);
    }

    private final class Stored implements StoredSchema {
        @Override
        public @Nullable SchemaElement read(HugeType type, Id id) {
            return Pd.read(() -> PdSchema.super.getSchema(type, id));
        }

        @Override
        public @Nullable SchemaElement read(HugeType type, String name) {
            return Pd.read(() -> PdSchema.super.getSchema(type, name));
        }

        @Override
        public List<SchemaElement> readAll(HugeType type) {
            return Pd.read(() -> PdSchema.super.getAllSchema(type));
        }

        @Override
        public List<SchemaElement> readAllFresh(HugeType type) {
            return Pd.read(() -> Pd.scanFresh(Release.spaceOf(shared.params), graphName(), type, graph()));
        }

        @Override
        public void add(SchemaElement element) {
            Pd.write(() -> PdSchema.super.addSchema(element));
        }

        @Override
        public void update(SchemaElement element) {
            Pd.write(() -> PdSchema.super.updateSchema(element, null));
        }

        @Override
        public void remove(SchemaElement element) {
            Pd.write(() -> PdSchema.super.removeSchema(element));
        }

        @Override
        public void sendLegacyEvent() {
            Pd.write(() -> MetaManager.instance().notifySchemaCacheClear(Release.spaceOf(shared.params), graphName()));
        }
    }
}
