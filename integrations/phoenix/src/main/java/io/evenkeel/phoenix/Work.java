package io.evenkeel.phoenix;

import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** A call into Phoenix. */
interface Work<T extends @Nullable Object> {
    T run() throws SQLException;
}
