package io.evenkeel.hugegraph;

import org.jspecify.annotations.Nullable;

/** What the plugin does when a method of HugeGraph's ends, for which it did something as the method began. */
public interface Scope {
    Scope NONE = failure -> {};

    /** Is given what the method threw, if anything. */
    void end(@Nullable Throwable failure);
}
