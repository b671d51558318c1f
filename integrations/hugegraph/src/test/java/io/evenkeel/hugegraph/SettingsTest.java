package io.evenkeel.hugegraph;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.hugegraph.config.HugeConfig;
import org.junit.jupiter.api.Test;

class SettingsTest {
    @Test
    void theStoreComesFromTheGraphsOwnBackend() {
        assertThat(storeOf("backend=hstore", "pd.peers=a:8686, b:8686,")).isEqualTo("pd://a:8686,b:8686");
        assertThat(storeOf("backend=HBase", "hbase.hosts=a, b:2", "hbase.port=1"))
                .isEqualTo("zookeeper://a:1,b:2");
        assertThat(storeOf("backend=hbase", "hbase.znode_parent=/other/"))
                .isEqualTo("zookeeper://localhost:2181/other-evenkeel");
        assertThat(storeOf("backend=mysql", "store=G", "jdbc.url=jdbc:mysql://db", "jdbc.ssl_mode=true"))
                .isEqualTo("jdbc:mysql://db/g?useSSL=true");
    }

    @Test
    void onSqlItIsTheGraphsDatabaseAndAccount() {
        StoreAddress store = StoreAddress.of(Configs.postgres("db", "app", "p@ss/w"), Settings.ofProcess())
                .orElseThrow();
        assertThat(List.of(store.url, store.user, store.password))
                .containsExactly("jdbc:postgresql://db/sales", "app", "p@ss/w");
    }

    @Test
    void aGraphsSettingOutranksTheServers() {
        Settings server = Settings.ofServer(Configs.of("evenkeel.store=etcd://server", "evenkeel.lease=7"));
        HugeConfig graph = Configs.of("backend=hstore", "evenkeel.store = etcd://graph ");
        assertThat(StoreAddress.of(graph, server.with(graph)).orElseThrow().url).isEqualTo("etcd://graph");
        assertThat(server.with(graph).lease()).hasSeconds(7);
    }

    @Test
    void aBackendThatIsNoStoreNeedsTheSetting() {
        assertThat(StoreAddress.of(Configs.of("backend=cassandra"), Settings.ofProcess()))
                .isEmpty();
    }

    @Test
    void aMistakeIsNamed() {
        assertThatThrownBy(() -> Settings.ofServer(Configs.of("evenkeel.leese=7")))
                .hasMessageContainingAll("evenkeel.leese", "evenkeel.lease");
        assertThatThrownBy(() -> Configs.of("evenkeel.lease=1")).hasMessageContaining("evenkeel.lease");
    }

    private static String storeOf(String... lines) {
        return StoreAddress.of(Configs.of(lines), Settings.ofProcess()).orElseThrow().url;
    }
}
