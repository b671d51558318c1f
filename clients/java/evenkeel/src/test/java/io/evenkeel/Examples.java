package io.evenkeel;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The Java examples on a page. A comment that begins with "prints" gives a line of their output. */
final class Examples {
    private Examples() {}

    static List<String> on(String page) throws IOException {
        List<String> blocks = groups("(?s)```java\n(.*?)```", Files.readString(Rig.REPOSITORY.resolve(page)));
        assertThat(blocks).as("the examples in " + page).isNotEmpty();
        return blocks;
    }

    /** Compiles and runs {@code source}, and checks what it prints. */
    static void check(Rig rig, String source, String classPath, Consumer<Map<String, String>> environment)
            throws Exception {
        Path file = Files.writeString(rig.folder.resolve("Example.java"), source);
        ProcessBuilder builder = rig.java(classPath, file.toString());
        environment.accept(builder.environment());
        assertThat(rig.output(builder).lines())
                .isNotEmpty()
                .containsExactlyElementsOf(groups("// prints (.*)", source));
    }

    private static List<String> groups(String pattern, String text) {
        return Pattern.compile(pattern)
                .matcher(text)
                .results()
                .map(match -> match.group(1))
                .collect(Collectors.toList());
    }
}
