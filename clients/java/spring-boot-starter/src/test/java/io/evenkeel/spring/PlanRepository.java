package io.evenkeel.spring;

import org.springframework.cache.annotation.CacheEvict;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.data.jpa.repository.Query;
import org.springframework.data.repository.CrudRepository;

public interface PlanRepository extends CrudRepository<PlanEntity, Integer> {
    @Cacheable("plans")
    @Query("SELECT name FROM PlanEntity WHERE id = :id")
    String nameOf(int id);

    @Override
    @CacheEvict("plans")
    void deleteById(Integer id);
}
