package io.evenkeel.spring;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.PostUpdate;
import jakarta.persistence.Table;
import jakarta.persistence.Transient;

@Entity
@Table(name = "plans")
class PlanEntity {
    @Id
    int id;

    String name;

    @Transient
    Runnable onUpdate = Waits.NOTHING;

    @PostUpdate
    void updated() {
        onUpdate.run();
    }
}
