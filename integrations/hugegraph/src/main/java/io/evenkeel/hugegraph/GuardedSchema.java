package io.evenkeel.hugegraph;

import org.apache.hugegraph.backend.tx.ISchemaTransaction;

/** A schema transaction of HugeGraph's whose reads and writes go through Evenkeel. */
interface GuardedSchema extends ISchemaTransaction {
    SharedGraph shared();

    StoredSchema stored();

    /** False for an element that each server makes for itself in memory. */
    boolean isShared(String name);
}
