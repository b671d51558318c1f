/**
 * Keeps the schema and the set of graphs the same on every server of a HugeGraph cluster. It is switched on by being on
 * the class path, and has no API: what is public is so because HugeGraph's classes call it.
 */
@NullMarked
package io.evenkeel.hugegraph;

import org.jspecify.annotations.NullMarked;
