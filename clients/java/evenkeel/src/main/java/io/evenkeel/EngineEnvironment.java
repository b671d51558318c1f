package io.evenkeel;

import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** What the engine gets of this process's environment, which is where applications keep their secrets. */
final class EngineEnvironment {
    private static final Pattern PASSED_ON = Pattern.compile("PATH|HOME|USER|HOSTNAME|TMPDIR|TZ|SystemRoot"
            + "|SSL_CERT_(FILE|DIR)|RUST_(LOG|BACKTRACE)|EVENKEEL_LOG|PG(?!.*PASSWORD)[A-Z]+");
    private static final Pattern PASSWORD_VARIABLE = Pattern.compile("password_env=(\\w+)");
    private static final Map<String, String> USUAL_PASSWORDS =
            Map.of("postgres", "PGPASSWORD", "mysql", "MYSQL_PWD", "mariadb", "MYSQL_PWD", "etcd", "ETCDCTL_PASSWORD");

    private EngineEnvironment() {}

    /** A variable that the URL names with {@code password_env} is passed on, since the user has asked for that. */
    static Map<String, String> forChild(String store) {
        Matcher named = PASSWORD_VARIABLE.matcher(store);
        String asked = named.find() ? named.group(1) : "";
        Map<String, String> environment = new HashMap<>(System.getenv());
        environment
                .keySet()
                .removeIf(
                        name -> !name.equals(asked) && !PASSED_ON.matcher(name).matches());
        return environment;
    }

    /** The password that the store's own clients would take from the environment. It goes on standard input. */
    static @Nullable String password(String store) {
        for (Map.Entry<String, String> usual : USUAL_PASSWORDS.entrySet()) {
            boolean isThisStore = store.startsWith(usual.getKey()) || store.startsWith("jdbc:" + usual.getKey());
            if (isThisStore && store.contains("//")) {
                return System.getenv(usual.getValue());
            }
        }
        return null;
    }
}
