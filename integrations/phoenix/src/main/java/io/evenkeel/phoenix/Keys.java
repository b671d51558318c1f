package io.evenkeel.phoenix;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import org.apache.phoenix.schema.PName;
import org.apache.phoenix.schema.PTable;
import org.jspecify.annotations.Nullable;

/** Evenkeel's key for each table, view and index. None is a prefix of another, so each serves for pins too. */
final class Keys {
    static final String ALL = "phoenix/tables/";

    /** Names that agree for this long share a key, which costs them only each other's evictions. */
    private static final int LONGEST_PART = 480;

    private Keys() {}

    static String of(PTable table) {
        return of(table.getTenantId(), table.getName().getString());
    }

    static String of(@Nullable PName tenant, String fullName) {
        return ALL + part(tenant == null ? "" : tenant.getString()) + part(fullName);
    }

    private static String part(String name) {
        String encoded = URLEncoder.encode(name, UTF_8);
        return encoded.substring(0, Math.min(encoded.length(), LONGEST_PART)) + "/";
    }
}
