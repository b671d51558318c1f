package io.evenkeel.phoenix;

import java.sql.SQLException;
import org.apache.phoenix.jdbc.PhoenixStatement;

/** Queries need no guard, so {@code executeQuery} is Phoenix's own. */
final class GuardedStatement extends PhoenixStatement {
    private final GuardedConnection guard;

    GuardedStatement(GuardedConnection connection) {
        super(connection);
        guard = connection;
    }

    @Override
    public boolean execute(String sql) throws SQLException {
        return guard.execute(this, parseStatement(sql), () -> super.execute(sql));
    }

    @Override
    public int executeUpdate(String sql) throws SQLException {
        return guard.execute(this, parseStatement(sql), () -> super.executeUpdate(sql));
    }

    @Override
    public void addBatch(String sql) throws SQLException {
        batch.add(new GuardedPreparedStatement(guard, sql));
    }

    @Override
    public int[] executeBatch() throws SQLException {
        return guard.executeBatch(this, batch, super::executeBatch);
    }
}
