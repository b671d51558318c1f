package io.evenkeel.hugegraph;

import org.apache.hugegraph.config.HugeConfig;
import org.apache.hugegraph.dist.RegisterUtil;
import org.apache.hugegraph.util.ConfigUtil;

/** Configurations as HugeGraph reads them. */
final class Configs {
    static {
        RegisterUtil.registerHBase();
        RegisterUtil.registerPostgresql();
        Settings.register();
    }

    private Configs() {}

    static HugeConfig of(String... lines) {
        return new HugeConfig(ConfigUtil.buildConfig(String.join("\n", lines)));
    }

    static HugeConfig postgres(String host, String user, String password) {
        return of(
                "backend=postgresql",
                "store=Sales",
                "jdbc.url=jdbc:postgresql://" + host + "/",
                "jdbc.username=" + user,
                "jdbc.password=" + password);
    }
}
