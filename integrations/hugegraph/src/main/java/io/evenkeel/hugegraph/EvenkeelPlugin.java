package io.evenkeel.hugegraph;

import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hugegraph.plugin.HugeGraphPlugin;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What HugeGraph's service loader finds. It is called before any graph opens. */
public final class EvenkeelPlugin implements HugeGraphPlugin {
    /** The only one, since under the security manager a logger that is made on a Gremlin thread can hang it. */
    static final Logger LOG = LoggerFactory.getLogger("io.evenkeel.hugegraph");

    private static final AtomicBoolean IS_REGISTERED = new AtomicBoolean();

    @Override
    public String name() {
        return "evenkeel";
    }

    @Override
    public void register() {
        if (IS_REGISTERED.getAndSet(true)) {
            return;
        }
        Settings.register();
        if (!Settings.ofProcess().isEnabled()) {
            LOG.warn("Evenkeel is switched off, so this server can serve a stale schema");
            return;
        }
        try {
            Release.requireKnown();
            Weaver.weave(HugeGraphPlugin.class);
        } catch (RuntimeException | LinkageError failure) {
            // An Error, since HugeGraph reports any exception only as a plugin that failed to load.
            throw new LinkageError(
                    "Evenkeel cannot attach to HugeGraph " + Release.VERSION + ": " + failure.getMessage()
                            + ". Take its jar out of plugins/, or start with -Devenkeel.enabled=false",
                    failure);
        }
    }

    /** HugeGraph skips a plugin outside its range with a mere warning, and would then run unprotected. */
    @Override
    public String supportsMinVersion() {
        return "0.0";
    }

    @Override
    public String supportsMaxVersion() {
        return "999.0";
    }
}
