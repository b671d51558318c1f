package io.evenkeel;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The jar that users install. It runs after {@code package}, where the build was given an engine. */
class PackagedIT {
    @RegisterExtension
    final Rig rig = new Rig();

    private final String jar = System.getProperty("evenkeel.jar");

    @Test
    void theReadmesExampleRunsOnTheJarAlone() throws Exception {
        Examples.check(rig, Examples.on("README.md").get(0), jar, environment -> environment.remove("EVENKEEL_BIN"));
    }

    @Test
    void everyRelocatedLibraryWorks() throws Exception {
        String classPath =
                jar + File.pathSeparator + Path.of("target/test-classes").toAbsolutePath();
        ProcessBuilder builder = rig.java(classPath, Host.class.getName(), rig.store, "run");
        builder.environment().remove("EVENKEEL_BIN");
        assertThat(rig.output(builder)).contains("read: 1", "left: []");
    }

    @Test
    void nothingInItCanClash() throws IOException {
        try (JarFile file = new JarFile(jar)) {
            assertThat(file.stream().map(JarEntry::getName).filter(name -> !name.endsWith("/")))
                    .allMatch(name -> name.startsWith("io/evenkeel/")
                            || name.matches("META-INF/([^/]+(?<!class)|maven/io.evenkeel/.*)"));
        }
    }
}
