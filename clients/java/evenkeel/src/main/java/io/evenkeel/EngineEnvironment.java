package io.evenkeel;

import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** What the engine gets of this process's environment, which is where applications keep their secrets. */
final class EngineEnvironment {
    /** libpq's variables stay, since to lose one such as PGSSLMODE would quietly weaken the connection. */
    private static final Pattern PASSED_ON = Pattern.compile("PATH|HOME|USER|TMPDIR|TZ|SystemRoot"
            + "|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|RUST_(LOG|BACKTRACE)"
            + "|PG(APPNAME|CHANNELBINDING|CONNECT_TIMEOUT|DATABASE|GSSENCMODE|HOST(ADDR)?|OPTIONS|PASSFILE|PORT"
            + "|REQUIRE(AUTH|PEER|SSL)|SERVICE(FILE)?|SYSCONFDIR|USER"
            + "|SSL(CERT(MODE)?|CRL(DIR)?|KEY|MINPROTOCOLVERSION|MODE|ROOTCERT))");

    private EngineEnvironment() {}

    static Map<String, String> forChild(StoreAccess access) {
        Map<String, String> environment = new HashMap<>(System.getenv());
        environment
                .keySet()
                .removeIf(name -> name.equals(access.passwordVariable)
                        || !PASSED_ON.matcher(name).matches());
        return environment;
    }
}
