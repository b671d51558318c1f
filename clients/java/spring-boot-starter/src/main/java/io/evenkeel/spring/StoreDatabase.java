package io.evenkeel.spring;

import io.evenkeel.Evenkeel;
import io.evenkeel.EvenkeelException;
import io.evenkeel.Freshness;
import io.evenkeel.IncompatibleException;
import io.evenkeel.Load;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.UUID;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The application's data source, where that is the store's database, so that its transactions can carry touches. */
final class StoreDatabase {
    private static final String REMEDY = "; make evenkeel.store name the data source's database and schema, or set"
            + " evenkeel.cache.join-transactions=false";

    private final Evenkeel keel;
    private final DataSource dataSource;

    /** Proves that a touch on the data source arrives. One that went to another store would be lost in silence. */
    StoreDatabase(Evenkeel keel, DataSource dataSource) {
        this.keel = keel;
        this.dataSource = dataSource;
        String key = "cache-check/" + UUID.randomUUID();
        if (!keel.hearsOf(key)) {
            throw new IllegalStateException("this token may not read cache-check/, so nothing shows that touches on the"
                    + " data source arrive; widen its scope, or set evenkeel.cache.join-transactions=false");
        }
        Load witness = keel.beginLoad().key(key);
        try (Connection connection = dataSource.getConnection()) {
            keel.touch(connection, key);
            if (!connection.getAutoCommit()) {
                connection.commit();
            }
        } catch (SQLException | EvenkeelException cause) {
            throw new IllegalStateException(
                    "evictions cannot join the data source's transactions (" + cause.getMessage() + ")" + REMEDY);
        }
        keel.read(Freshness.latest());
        if (!witness.isOvertaken()) {
            throw new IllegalStateException("a touch on the data source did not reach Evenkeel's store" + REMEDY);
        }
    }

    /** What holds this thread's connection, if it has one. */
    @Nullable
    Object boundResource() {
        return TransactionSynchronizationManager.getResource(dataSource) instanceof ConnectionHolder holder
                ? holder
                : null;
    }

    void touch(Object resource, Collection<Eviction> evictions) {
        for (Eviction eviction : Evictions.folded(evictions, Evictor.MOST_TOUCHES)) {
            Connection connection = ((ConnectionHolder) resource).getConnection();
            String key = eviction.key();
            try {
                if (key == null) {
                    keel.touchPrefix(connection, eviction.prefix());
                } else {
                    keel.touch(connection, key);
                }
            } catch (IncompatibleException cause) {
                throw new IllegalStateException("an eviction cannot join this transaction" + REMEDY, cause);
            }
        }
    }
}
