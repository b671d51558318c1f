package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.elsewhere;
import static io.evenkeel.spring.Waits.eventually;
import static io.evenkeel.spring.Waits.runElsewhere;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.evenkeel.EvenkeelException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** JDBC transactions on PostgreSQL, which is also the store. */
class TransactionTest extends TransactionCases {
    /** A closed client can send nothing, so only what the transaction itself wrote can reach the others. */
    @ParameterizedTest
    @ValueSource(strings = {"key from an argument", "key from the result", "all entries"})
    void theTouchIsInTheTransaction(String eviction) {
        try (Instance dying = newInstance()) {
            fillBoth();
            Runnable die = dying.keel()::close;
            switch (eviction) {
                case "key from an argument" -> dying.plans.rename(id, "new", die);
                case "key from the result" -> dying.plans.save(id, "new", die);
                default -> dying.inTransaction(status -> {
                    dying.plans.evictAll(() -> dying.plans.write(id, "new"));
                    die.run();
                });
            }
            eventually(() -> assertThat(b.plans.name(id)).isEqualTo("new"));
        }
    }

    @Test
    void aTransactionThatCommitsAfterALaterOneIsStillHeard() {
        int other = database.newPlan();
        fillBoth();
        a.inTransaction(status -> {
            a.plans.rename(id, "new");
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    runElsewhere(() -> {
                        b.plans.rename(other, "new");
                        b.keel().settle();
                        b.assertCached(id, "old");
                    });
                }
            });
        });
        assertRenamedByA();
    }

    @Test
    void aTouchThatFailsRollsTheWriteBack() {
        database.sql.execute("ALTER TABLE evenkeel_inbox ADD CONSTRAINT closed CHECK (false) NOT VALID");
        try {
            assertThatThrownBy(() -> a.plans.rename(id, "new")).isInstanceOf(EvenkeelException.class);
        } finally {
            database.sql.execute("ALTER TABLE evenkeel_inbox DROP CONSTRAINT closed");
        }
        assertThat(database.nameOf(id)).isEqualTo("old");
    }

    @Test
    void aHitOpensNoTransaction() {
        List<TransactionExecution> begun = new ArrayList<>();
        a.context.getBean(ConfigurableTransactionManager.class).addListener(new TransactionExecutionListener() {
            @Override
            public void beforeBegin(TransactionExecution execution) {
                begun.add(execution);
            }
        });
        a.plans.nameInOwnTransaction(id);
        a.plans.nameInOwnTransaction(id);
        assertThat(begun).hasSize(1);
    }

    @Test
    void aCallbackAfterTheCommitReadsTheWrite() {
        fillBoth();
        List<String> read = new ArrayList<>();
        a.inTransaction(status -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    read.add(elsewhere(() -> a.plans.name(id)));
                }
            });
            a.plans.rename(id, "new");
        });
        assertThat(read).containsExactly("new");
    }

    @Test
    void beforeInvocationEvictsEvenOnARollback() {
        fillBoth();
        database.renameUnannounced(id, "new");
        a.inTransaction(status -> {
            a.plans.evictBefore(id, NOTHING);
            status.setRollbackOnly();
        });
        assertRenamedByA();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whatAnInnerTransactionCommitsIsEvictedThoughTheOuterRollsBack(boolean isEvictionInside) {
        fillBoth();
        TransactionTemplate inner = a.transaction();
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        a.inTransaction(outer -> {
            if (isEvictionInside) {
                inner.executeWithoutResult(status -> a.plans.rename(id, "new"));
            } else {
                a.plans.evictAfter(id, () -> inner.executeWithoutResult(status -> a.plans.write(id, "new")));
            }
            outer.setRollbackOnly();
        });
        assertRenamedByA();
    }

    @Test
    void anEvictionAfterAnInnerCommitHappensThoughTheOuterRollsBack() {
        fillBoth();
        TransactionTemplate inner = a.transaction();
        inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        a.inTransaction(outer -> {
            inner.executeWithoutResult(status -> a.plans.write(id, "new"));
            a.plans.evictAfter(id, NOTHING);
            outer.setRollbackOnly();
        });
        assertRenamedByA();
    }

    @Test
    void anEvictionWhileTheTransactionIsSuspendedDoesNotWaitForIt() {
        fillBoth();
        TransactionTemplate none = a.transaction();
        none.setPropagationBehavior(TransactionDefinition.PROPAGATION_NOT_SUPPORTED);
        a.inTransaction(outer -> {
            none.executeWithoutResult(status -> a.plans.put(id, "new", NOTHING));
            runElsewhere(this::assertRenamedByA);
            outer.setRollbackOnly();
        });
    }

    @Test
    void aFillFromBeforeARollbackToASavepointIsNotKept() {
        a.inTransaction(status -> {
            Object savepoint = status.createSavepoint();
            a.plans.write(id, "undone");
            a.plans.name(id);
            status.rollbackToSavepoint(savepoint);
            assertThat(a.plans.name(id)).isEqualTo("old");
        });
        assertThat(a.plans.name(id)).isEqualTo("old");
    }

    @Test
    void aReadOnlyTransactionMayEvict() {
        fillBoth();
        database.renameUnannounced(id, "new");
        TransactionTemplate readOnly = a.transaction();
        readOnly.setReadOnly(true);
        readOnly.executeWithoutResult(status -> a.cache().evict(id));
        assertRenamedByA();
    }

    @Test
    void aCacheThatIsFirstUsedInAnOldSnapshotKeepsNothingFromIt() {
        a.inTransaction(status -> {
            runElsewhere(() -> b.caches().getCache("late").clear());
            a.caughtUp().reads();
            a.caches().getCache("late").get(id, () -> "from the snapshot");
        });
        assertThat(a.caches().getCache("late").get(id)).isNull();
    }

    @Test
    void thousandsOfEvictionsInOneTransactionBecomeOne() {
        fillBoth();
        long changes = b.keel().status().changes();
        a.inTransaction(status -> {
            a.plans.write(id, "new");
            IntStream.range(0, 5000).forEach(a.cache()::evict);
        });
        assertRenamedByA();
        assertThat(b.keel().status().changes()).isEqualTo(changes + 1);
    }

    @Test
    void aManagerThatIsNotABeanIsStillFollowed() {
        TransactionTemplate unheard =
                new TransactionTemplate(new DataSourceTransactionManager(a.context.getBean(DataSource.class)));
        unheard.setIsolationLevel(TransactionDefinition.ISOLATION_REPEATABLE_READ);
        unheard.executeWithoutResult(status -> {
            a.plans.read(id);
            runElsewhere(() -> b.plans.rename(id, "newer"));
            assertThat(a.caughtUp().name(id)).isEqualTo("old");
        });
        assertThat(a.plans.name(id)).isEqualTo("newer");
        unheard.executeWithoutResult(status -> {
            a.plans.rename(id, "new");
            assertThat(elsewhere(() -> b.caughtUp().name(id))).isEqualTo("newer");
        });
        assertRenamedByA();
    }

    @Test
    void anotherManagersTransactionInsideDoesNotEndTheEviction() {
        fillBoth();
        TransactionTemplate other =
                new TransactionTemplate(new DataSourceTransactionManager(database.sql.getDataSource()));
        a.inTransaction(outer -> {
            other.executeWithoutResult(status -> a.plans.put(id, "new", NOTHING));
            runElsewhere(() -> {
                a.caughtUp().name(id);
                b.caughtUp().name(id);
            });
        });
        assertRenamedByA();
    }
}
