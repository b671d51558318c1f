package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.elsewhere;
import static io.evenkeel.spring.Waits.runElsewhere;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.evenkeel.Version;
import java.io.IOException;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** What holds of transactions with every manager, database and store. */
abstract class TransactionCases extends TwoInstances {
    @Test
    void anEvictionTakesEffectWithTheCommitSoNoReaderFillsTheOldRowAgain() {
        fillBoth();
        a.inTransaction(status -> {
            a.plans.rename(id, "new");
            runElsewhere(() -> {
                a.keel().settle();
                a.assertCached(id, "old");
                b.assertCached(id, "old");
            });
        });
        assertRenamedByA();
    }

    @Test
    void aRollbackEvictsNothing() {
        fillBoth();
        Version before = a.keel().settle();
        assertThatThrownBy(() -> a.plans.rename(id, "new", () -> {
                    throw new IllegalStateException("changed my mind");
                }))
                .hasMessage("changed my mind");
        a.inTransaction(status -> {
            a.plans.rename(id, "new");
            a.cache().clear();
            status.setRollbackOnly();
        });
        assertThat(a.keel().settle()).isEqualTo(before);
        a.assertCached(id, "old");
        b.assertCached(id, "old");
    }

    @Test
    void aTransactionReadsItsOwnWriteAndNobodyElseDoes() {
        fillBoth();
        a.inTransaction(status -> {
            a.plans.rename(id, "uncommitted", () -> assertThat(a.plans.name(id)).isEqualTo("uncommitted"));
            assertThat(a.plans.nameInSync(id, NOTHING)).isEqualTo("uncommitted");
            assertThat(elsewhere(() -> a.plans.name(id))).isEqualTo("old");
            status.setRollbackOnly();
        });
        a.assertCached(id, "old");
    }

    @Test
    void aFillFromAWriteThatIsRolledBackIsNotKept() {
        a.inTransaction(status -> {
            a.plans.write(id, "uncommitted");
            assertThat(a.plans.name(id)).isEqualTo("uncommitted");
            runElsewhere(() -> assertThat(a.cache().get(id)).isNull());
            status.setRollbackOnly();
        });
        assertThat(a.plans.name(id)).isEqualTo("old");
    }

    @Test
    void aTransactionsFillServesItAtOnceAndOthersAfterTheCommit() {
        a.inTransaction(status -> {
            a.plans.name(id);
            a.assertCached(id, "old");
        });
        a.assertCached(id, "old");
    }

    @Test
    void aTransactionsFillDoesNotOutliveItsOwnEviction() {
        a.inTransaction(status -> {
            a.plans.name(id);
            a.plans.rename(id, "new");
        });
        assertRenamedByA();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFillFromASnapshotThatIsOlderThanTheMissIsNotKept(boolean isReadOnly) {
        int unchanged = database.newPlan();
        TransactionTemplate snapshot = a.transaction();
        snapshot.setIsolationLevel(TransactionDefinition.ISOLATION_REPEATABLE_READ);
        snapshot.setReadOnly(isReadOnly);
        snapshot.executeWithoutResult(status -> {
            a.plans.read(id);
            renameOnB();
            assertThat(a.plans.name(id)).isEqualTo("old");
            a.plans.name(unchanged);
        });
        assertThat(a.plans.name(id)).isEqualTo("new");
        a.assertCached(unchanged, "old");
    }

    @Test
    void aCheckedExceptionCommitsAndSoEvicts() {
        fillBoth();
        assertThatThrownBy(() -> a.plans.renameAndThrowChecked(id, "new")).isInstanceOf(IOException.class);
        assertRenamedByA();
    }

    @ParameterizedTest
    @ValueSource(strings = {"beforeCommit", "afterCommit", "afterCompletion"})
    void anEvictionFromACallbackIsNotLost(String callback) {
        fillBoth();
        Consumer<String> evictIn = now -> {
            if (now.equals(callback)) {
                a.plans.evictAfter(id, NOTHING);
            }
        };
        a.inTransaction(status -> {
            a.plans.write(id, "new");
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCommit(boolean readOnly) {
                    evictIn.accept("beforeCommit");
                }

                @Override
                public void afterCommit() {
                    evictIn.accept("afterCommit");
                }

                @Override
                public void afterCompletion(int outcome) {
                    evictIn.accept("afterCompletion");
                }
            });
        });
        assertRenamedByA();
    }
}
