package io.evenkeel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The URL and the password that go to the engine's standard input. A password that the engine would find in the
 * environment is looked up here, so that it need not be in the engine's.
 */
final class StoreAccess {
    private static final String NAMING_OPTION = "password_env=";
    private static final Map<String, String> USUAL_VARIABLES =
            Map.of("postgres", "PGPASSWORD", "mysql", "MYSQL_PWD", "mariadb", "MYSQL_PWD", "etcd", "ETCDCTL_PASSWORD");

    final String url;
    final @Nullable String password;
    /** The variable that the URL named, if it did. */
    final @Nullable String passwordVariable;

    private StoreAccess(String url, @Nullable String password, @Nullable String passwordVariable) {
        this.url = url;
        this.password = password;
        this.passwordVariable = passwordVariable;
    }

    static StoreAccess of(Settings settings) {
        String[] parts = settings.store.split("\\?", 2);
        List<String> options = new ArrayList<>(parts.length == 1 ? List.of() : List.of(parts[1].split("&")));
        String named = options.stream()
                .filter(option -> option.startsWith(NAMING_OPTION))
                .findFirst()
                .orElse(null);
        if (named == null) {
            String password = settings.password != null ? settings.password : usualPassword(settings.store);
            return new StoreAccess(settings.store, password, null);
        }
        String variable = decode(named.substring(NAMING_OPTION.length())).strip();
        String password = System.getenv(variable);
        if (password == null) {
            throw new InvalidException("the environment variable that password_env names is not set; set it");
        }
        options.remove(named);
        return new StoreAccess(
                parts[0] + (options.isEmpty() ? "" : "?" + String.join("&", options)), password, variable);
    }

    /** The password that the store's own clients would take from the environment. */
    private static @Nullable String usualPassword(String store) {
        for (Map.Entry<String, String> usual : USUAL_VARIABLES.entrySet()) {
            boolean isThisStore = store.startsWith(usual.getKey()) || store.startsWith("jdbc:" + usual.getKey());
            if (isThisStore && store.contains("//")) {
                return System.getenv(usual.getValue());
            }
        }
        return null;
    }

    private static String decode(String name) {
        try {
            return URLDecoder.decode(name, UTF_8);
        } catch (IllegalArgumentException malformed) {
            throw new InvalidException("password_env has a malformed escape; give it a variable's name");
        }
    }
}
