package io.evenkeel.example;

import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

@RestController
class PlansController {
    private final Plans plans;

    PlansController(Plans plans) {
        this.plans = plans;
    }

    @GetMapping(path = "/plans/{id}", produces = "text/plain")
    ResponseEntity<String> name(@PathVariable long id) {
        return ResponseEntity.of(plans.name(id));
    }

    @PutMapping("/plans/{id}")
    void rename(@PathVariable long id, @RequestParam String name) {
        plans.rename(id, name);
    }
}
