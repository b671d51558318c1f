package io.evenkeel.lab;

import static java.util.stream.Collectors.toList;

import java.util.List;
import java.util.stream.IntStream;

/** Sums up a benchmark's turns. */
public final class Figures {
    private Figures() {}

    public static double median(List<Double> values) {
        return values.stream().sorted().skip(values.size() / 2).findFirst().orElseThrow();
    }

    /** Each turn is compared with its neighbour, so that the machine's changes of pace cancel. */
    public static double medianRatio(List<Double> values, List<Double> baseline) {
        return median(IntStream.range(0, values.size())
                .mapToObj(turn -> values.get(turn) / baseline.get(turn))
                .collect(toList()));
    }
}
