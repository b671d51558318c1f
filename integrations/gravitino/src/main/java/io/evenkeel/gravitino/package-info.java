/** An entity cache that keeps Gravitino's servers in step. */
@NullMarked
package io.evenkeel.gravitino;

import org.jspecify.annotations.NullMarked;
