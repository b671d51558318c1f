package io.evenkeel;

import java.lang.System.Logger.Level;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs through the host's SLF4J, or through the platform's logger where the jar is alone on the class path. */
final class Log {
    static final Log CLIENT = new Log("io.evenkeel");
    static final Log ENGINE = new Log("io.evenkeel.engine");

    private final String name;
    private final boolean hasSlf4j = hasSlf4j();

    private Log(String name) {
        this.name = name;
    }

    void info(String message) {
        log(Level.INFO, message, null);
    }

    void warn(String message) {
        log(Level.WARNING, message, null);
    }

    void log(Level level, String message, @Nullable Throwable cause) {
        if (!hasSlf4j) {
            System.getLogger(name).log(level, message, cause);
            return;
        }
        Logger logger = LoggerFactory.getLogger(name);
        if (level == Level.ERROR) {
            logger.error(message, cause);
        } else if (level == Level.WARNING) {
            logger.warn(message, cause);
        } else if (level == Level.INFO) {
            logger.info(message, cause);
        } else {
            logger.debug(message, cause);
        }
    }

    private static boolean hasSlf4j() {
        try {
            Class.forName("org.slf4j.LoggerFactory", false, Log.class.getClassLoader());
            return true;
        } catch (ClassNotFoundException absent) {
            return false;
        }
    }
}
