package io.evenkeel;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The examples in the docs compile, and print what they say. */
class DocsTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @Test
    @Tag("quick")
    void theReadmesExampleRunsAndIsThePagesFirst() throws Exception {
        String example = Examples.on("README.md").get(0);
        assertThat(Examples.on("docs/java.md").get(0)).isEqualTo(example);
        Examples.check(rig, example, Rig.classPath(), environment -> {});
    }

    @Test
    void theOtherExamplesRunInOrderOnOneClient() throws Exception {
        Database database = new Database(Database.Kind.POSTGRES);
        String blocks = Examples.on("docs/java.md").stream().skip(1).collect(Collectors.joining());
        String source =
                Files.readString(Path.of("src/test/resources/Example.java.txt")).replace("EXAMPLES", blocks);
        Examples.check(
                rig,
                source,
                Rig.classPath(),
                environment -> environment.putAll(
                        Map.of("URL", database.url(), "DB_USER", Database.USER, "DB_PASSWORD", Database.PASSWORD)));
    }
}
