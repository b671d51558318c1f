package io.evenkeel.phoenix;

import static java.util.Objects.requireNonNull;

import java.sql.ParameterMetaData;
import java.sql.SQLException;
import org.apache.phoenix.jdbc.PhoenixPreparedStatement;
import org.apache.phoenix.parse.BindableStatement;
import org.jspecify.annotations.Nullable;

/** As {@link GuardedStatement}, whose methods Phoenix lets a prepared statement take too. */
final class GuardedPreparedStatement extends PhoenixPreparedStatement {
    private final GuardedConnection guard;

    /** Phoenix's constructor sets it, by way of {@link #parseStatement}, so it must have no initializer. */
    private @Nullable BindableStatement parsed;

    GuardedPreparedStatement(GuardedConnection connection, String sql) throws SQLException {
        super(connection, sql);
        guard = connection;
    }

    private GuardedPreparedStatement(GuardedPreparedStatement bound) {
        super(bound);
        guard = bound.guard;
        parsed = bound.parsed;
    }

    BindableStatement parsed() {
        return requireNonNull(parsed);
    }

    @Override
    protected CompilableStatement parseStatement(String sql) throws SQLException {
        CompilableStatement statement = super.parseStatement(sql);
        parsed = parsed == null ? statement : parsed;
        return statement;
    }

    @Override
    public boolean execute() throws SQLException {
        return guard.execute(this, parsed(), super::execute);
    }

    @Override
    public int executeUpdate() throws SQLException {
        return guard.execute(this, parsed(), super::executeUpdate);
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
    public ParameterMetaData getParameterMetaData() throws SQLException {
        guard.refreshTarget(parsed());
        return super.getParameterMetaData();
    }

    @Override
    public void addBatch() throws SQLException {
        // Phoenix's own checks that every parameter is bound.
        super.addBatch();
        batch.set(batch.size() - 1, new GuardedPreparedStatement(this));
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
