package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.elsewhere;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/** JDBC transactions on MariaDB, which is also the store. */
class MariaDbTest extends TransactionCases {
    @Override
    Database newDatabase() {
        return Database.mariadb();
    }

    @Test
    void aDirtyReadIsNotKept() {
        TransactionTemplate dirty = a.transaction();
        dirty.setIsolationLevel(TransactionDefinition.ISOLATION_READ_UNCOMMITTED);
        b.inTransaction(status -> {
            b.plans.rename(id, "uncommitted");
            String seen = elsewhere(() -> dirty.execute(reader -> a.plans.name(id)));
            assertThat(seen).isEqualTo("uncommitted");
            status.setRollbackOnly();
        });
        assertThat(a.plans.name(id)).isEqualTo("old");
    }
}
