package io.evenkeel;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A listener that writes down what it hears. */
final class Heard implements Listener {
    final List<String> lines = new CopyOnWriteArrayList<>();

    static Heard by(Evenkeel keel) {
        Heard heard = new Heard();
        keel.listen(heard);
        return heard;
    }

    @Override
    public void onChanges(List<Change> changes, Snapshot next) {
        changes.forEach(change -> lines.add(change.toString()));
    }

    @Override
    public void onReset(Snapshot next) {
        lines.add("reset");
    }
}
