package io.evenkeel;

import static io.evenkeel.Rig.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.dataformat.yaml.YAMLMapper;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** Runs the scenarios that every client must pass, with child engines and with shared servers. */
class ScenarioTest {
    @TestFactory
    List<DynamicTest> scenarios() throws IOException {
        List<DynamicTest> tests = new ArrayList<>();
        for (File file :
                Rig.REPOSITORY.resolve("clients/scenarios").toFile().listFiles((in, name) -> name.endsWith(".yaml"))) {
            for (JsonNode scenario : new YAMLMapper().readTree(file)) {
                for (boolean isShared : new boolean[] {false, true}) {
                    String name = scenario.get("name").asText() + (isShared ? ", on servers" : ", with child engines");
                    tests.add(DynamicTest.dynamicTest(name, () -> run(name, scenario, isShared)));
                }
            }
        }
        assertThat(tests).isNotEmpty();
        return tests;
    }

    private static void run(String name, JsonNode scenario, boolean isShared) throws Exception {
        try (Rig rig = new Rig();
                ScenarioCluster cluster =
                        new ScenarioCluster(rig, scenario.path("lease").asInt(15), isShared)) {
            ScenarioSteps steps = new ScenarioSteps(rig, cluster);
            for (JsonNode step : scenario.get("steps")) {
                try {
                    if (step.path("eventually").asBoolean()) {
                        eventually(() -> steps.check(step));
                    } else {
                        steps.check(step);
                    }
                } catch (Exception | AssertionError failure) {
                    throw new AssertionError(name + ", at " + step + ": " + failure, failure);
                }
            }
        }
    }
}
