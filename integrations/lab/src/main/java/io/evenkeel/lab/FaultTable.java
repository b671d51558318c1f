package io.evenkeel.lab;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** One system's part of the README's table: its faults without the jar and with it. */
public final class FaultTable {
    private static final String ROW = "| %-9s | %-37s | %-41s | %-7s |%n";

    private final String system;
    private final StringBuilder rows = new StringBuilder();

    public FaultTable(String system) {
        this.system = system;
    }

    public void add(String fault, String without, String with) {
        rows.append(String.format(ROW, rows.length() == 0 ? system : "", fault, without, with));
    }

    public void checkReadme() throws IOException {
        Report.check(Files.readString(Path.of("README.md")).contains(rows), "the README has these rows");
    }

    @Override
    public String toString() {
        return String.format(ROW, "System", "After this on one of two", "Without the jar", "With it")
                + String.format(ROW, "-".repeat(9), "-".repeat(37), "-".repeat(41), "-".repeat(7))
                + rows;
    }
}
