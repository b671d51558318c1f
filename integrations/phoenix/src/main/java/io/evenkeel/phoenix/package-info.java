/** A JDBC driver that keeps the table definitions of Phoenix's clients in step. */
@NullMarked
package io.evenkeel.phoenix;

import org.jspecify.annotations.NullMarked;
