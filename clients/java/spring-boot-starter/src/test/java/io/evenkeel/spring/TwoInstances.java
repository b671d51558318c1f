package io.evenkeel.spring;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;

/** Two instances on one database, which a class's tests share. Each test has a plan of its own, called "old". */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class TwoInstances {
    Database database;
    Instance a;
    Instance b;
    int id;

    Database newDatabase() {
        return Database.postgres();
    }

    Instance newInstance() {
        return Instance.on(database);
    }

    @BeforeAll
    void start() {
        database = newDatabase();
        a = newInstance();
        b = newInstance();
    }

    @BeforeEach
    void addPlan() {
        id = database.newPlan();
        a.caughtUp();
        b.caughtUp();
    }

    @AfterAll
    void stop() {
        try (Instance first = a;
                Instance second = b) {
            // Both are closed, even if the first fails or never started.
        }
    }

    void fillBoth() {
        a.plans.name(id);
        b.plans.name(id);
        a.assertCached(id, "old");
        b.assertCached(id, "old");
    }

    /** Renames the plan on b, in a transaction of its own, and has a hear of that. */
    void renameOnB() {
        Waits.runElsewhere(() -> b.plans.rename(id, "new"));
        a.caughtUp();
    }

    /** The instance that wrote is given no time to hear of it. */
    void assertRenamedByA() {
        assertThat(a.plans.name(id)).as("on a").isEqualTo("new");
        assertThat(b.caughtUp().name(id)).as("on b").isEqualTo("new");
    }
}
