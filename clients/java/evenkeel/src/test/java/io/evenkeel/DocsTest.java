package io.evenkeel;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The examples in the docs compile, and print what they say. */
class DocsTest {
    @RegisterExtension
    final Rig rig = new Rig();

    @ParameterizedTest
    @ValueSource(strings = {"README.md", "docs/java.md"})
    @Tag("quick")
    void theFirstExampleIsAProgram(String page) throws Exception {
        Examples.check(rig, Examples.on(page).get(0), Rig.classPath(), environment -> {});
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
