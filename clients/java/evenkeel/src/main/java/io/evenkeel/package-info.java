/**
 * Keeps a JVM's in-memory metadata in step with other servers. Begin at {@link io.evenkeel.Evenkeel}.
 *
 * <p>Nothing takes or gives null unless it is marked {@code Nullable}. Every type may be shared between threads unless
 * it says otherwise. Failures are unchecked, and extend {@link io.evenkeel.EvenkeelException}.
 */
@NullMarked
package io.evenkeel;

import org.jspecify.annotations.NullMarked;
