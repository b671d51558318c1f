package io.evenkeel.hugegraph;

import static io.evenkeel.hugegraph.EvenkeelPlugin.LOG;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;

/** HugeGraph's own schema event, for servers without the plugin. One covers all the changes before it. */
final class LegacyEvents {
    private static final Duration DELAY = Duration.ofMillis(550);

    private final boolean isOn;
    private final Meters meters;
    private final AtomicBoolean isDue = new AtomicBoolean();

    LegacyEvents(boolean isOn, Meters meters) {
        this.isOn = isOn;
        this.meters = meters;
    }

    void sendSoon(StoredSchema stored) {
        if (!isOn || isDue.getAndSet(true)) {
            return;
        }
        Background.after(DELAY, () -> {
            isDue.set(false);
            try {
                stored.sendLegacyEvent();
                meters.legacyEvents.inc();
            } catch (RuntimeException failure) {
                LOG.warn("Servers without Evenkeel were not told of a schema change: {}", failure.toString());
            }
        });
    }
}
