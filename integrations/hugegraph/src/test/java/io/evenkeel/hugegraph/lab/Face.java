package io.evenkeel.hugegraph.lab;

import java.util.List;

/** One of the two ways to use a graph. Every property is nullable, and every vertex has an id of its writer's choice. */
interface Face {
    void makeKey(String name, String type);

    String keyType(String name);

    void removeKey(String name);

    void makeLabel(String name, String... properties);

    void append(String label, String property);

    List<String> labels();

    List<String> properties(String label);

    /** Returns its task. */
    long removeLabel(String name);

    /** Returns its task. */
    long makeIndex(String name, String label, String property);

    String indexStatus(String name);

    void addVertex(String label, String id, String property, String value);

    /** The ids that an index gives, in order. */
    List<String> find(String label, String property, String value);
}
