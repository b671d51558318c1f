package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.NOTHING;
import static io.evenkeel.spring.Waits.eventually;
import static io.evenkeel.spring.Waits.inBackground;
import static org.assertj.core.api.Assertions.assertThat;

import io.evenkeel.spring.Waits.Gate;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The application's data is in one database, and the store in another. */
class SeparateStoreTest extends TransactionCases {
    private Database store;

    @Override
    Database newDatabase() {
        store = Database.postgres();
        return Database.postgres();
    }

    @Override
    Instance newInstance() {
        return via(store.address);
    }

    @Test
    void theApplicationsDatabaseGetsNoTables() {
        assertThat(database.sql.queryForList(
                        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'", String.class))
                .containsExactly("plans");
    }

    @Test
    void manyEvictionsInOneTransactionAllArrive() {
        fillBoth();
        a.inTransaction(status -> {
            a.plans.write(id, "new");
            IntStream.range(0, 100).forEach(a.cache()::evict);
        });
        assertRenamedByA();
    }

    /** The writer never reaches the store again, so to the others it is dead. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aWriterThatIsLostBetweenItsWriteAndItsNoticeStillEvicts(boolean isTransactional) throws Exception {
        try (Link link = new Link(store.address);
                Instance lost = via(link.address(), "evenkeel.lease=4s")) {
            fillBoth();
            Gate afterWrite = new Gate();
            CompletableFuture<String> writer = inBackground(
                    () -> isTransactional ? putInTransaction(lost, afterWrite) : lost.plans.put(id, "new", afterWrite));
            afterWrite.awaitArrival();
            link.cut();
            eventually(() -> assertThat(b.plans.name(id)).isEqualTo("new"));
            link.mend();
            afterWrite.open();
            assertThat(writer.join()).isEqualTo("new");
        }
    }

    private String putInTransaction(Instance instance, Runnable afterCommit) {
        return instance.transaction().execute(status -> {
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    // The write commits here, so that it can stall before the starter hears of that.
                    instance.context.getBean(JdbcTemplate.class).execute("COMMIT");
                    afterCommit.run();
                }
            });
            return instance.plans.put(id, "new", NOTHING);
        });
    }

    private Instance via(String address, String... properties) {
        List<String> all = new ArrayList<>(List.of(properties));
        all.add("evenkeel.store=" + store.urlVia(address));
        all.add("evenkeel.username=" + Database.USER);
        all.add("evenkeel.password=" + Database.PASSWORD);
        return Instance.on(database, all.toArray(String[]::new));
    }
}
