package io.evenkeel.spring;

import static io.evenkeel.spring.Waits.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A web application on Hibernate, with Boot's default of an entity manager that is open for a whole request. */
class JpaTest extends TransactionCases {
    @Override
    Instance newInstance() {
        return Instance.on(
                database,
                List.of(Requests.class),
                "spring.autoconfigure.exclude",
                "spring.main.web-application-type=servlet");
    }

    @Test
    void theTouchIsInJpasTransactionEvenFromItsLastFlush() {
        try (Instance dying = newInstance()) {
            assertThat(dying.context.getBean(PlatformTransactionManager.class))
                    .isInstanceOf(JpaTransactionManager.class);
            fillBoth();
            dying.inTransaction(status -> {
                PlanEntity plan = entity(dying);
                plan.name = "new";
                plan.onUpdate = () -> dying.cache().evict(id);
                dying.keel().close();
            });
            eventually(() -> assertThat(b.plans.name(id)).isEqualTo("new"));
        }
    }

    @Test
    void aFlushThatFailsEvictsNothing() {
        fillBoth();
        assertThatThrownBy(() -> a.inTransaction(
                        status -> a.plans.evictAfter(id, () -> entity(a).name = "too long".repeat(100))))
                .hasStackTraceContaining("value too long");
        a.keel().settle();
        a.assertCached(id, "old");
        b.assertCached(id, "old");
    }

    @Test
    void aFillFromAnEntityThatTheTransactionLoadedEarlierIsNotKept() {
        a.inTransaction(status -> {
            entity(a);
            renameOnB();
            assertThat(nameOfEntity()).isEqualTo("old");
        });
        assertThat(a.plans.name(id)).isEqualTo("new");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aFillFromAnEntityThatTheRequestLoadedEarlierIsNotKept(boolean isInTransaction) {
        String answer = inRequest(() -> {
            entity(a);
            renameOnB();
            return isInTransaction ? a.transaction().execute(status -> nameOfEntity()) : nameOfEntity();
        });
        assertThat(answer).isEqualTo("old");
        assertThat(a.plans.name(id)).isEqualTo("new");
    }

    @Test
    void aRequestsFillIsKept() {
        assertThat(inRequest(this::nameOfEntity)).isEqualTo("old");
        a.assertCached(id, "old");
    }

    @Test
    void aRepositorysAnnotationsWork() {
        assertThat(b.context.getBean(PlanRepository.class).nameOf(id)).isEqualTo("old");
        b.assertCached(id, "old");
        a.context.getBean(PlanRepository.class).deleteById(id);
        assertThat(b.caughtUp().name(id)).isNull();
    }

    private PlanEntity entity(Instance instance) {
        return instance.context.getBean(Requests.class).entities.find(PlanEntity.class, id);
    }

    private String nameOfEntity() {
        return a.cache().get(id, () -> entity(a).name);
    }

    private String inRequest(Supplier<String> work) {
        a.context.getBean(Requests.class).work = work;
        return a.get("/work").body();
    }

    @RestController
    static class Requests {
        @PersistenceContext
        EntityManager entities;

        volatile Supplier<String> work;

        @GetMapping("/work")
        String work() {
            return work.get();
        }
    }
}
