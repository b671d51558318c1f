package io.evenkeel.hugegraph;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.hugegraph.config.HugeConfig;
import org.junit.jupiter.api.Test;

class GraphRecordTest {
    private final GraphRecord record = GraphRecord.of(Configs.postgres("db", "app", "hunter2"), 1);

    @Test
    void secretsStayOutOfIt() {
        HugeConfig config = Configs.of(
                "jdbc.password=hunter2",
                "auth.token_secret=hunter2",
                "auth.admin_token=hunter2",
                "auth.user_tokens=[a:hunter2]",
                "evenkeel.store=postgres://app:hunter2@db/x",
                "jdbc.url=jdbc:mysql://db?password=hunter2",
                "auth.token_expire=60");
        assertThat(GraphRecord.of(config, 1).options.toString())
                .doesNotContain("hunter2")
                .contains("auth.token_expire=60");
    }

    @Test
    void aSecretIsTakenFromAGraphOfTheSameAddressAndAccount() {
        List<HugeConfig> local =
                List.of(Configs.postgres("db", "other", "wrong"), Configs.postgres("db", "app", "mine"));
        assertThat(record.restore(local).getString("jdbc.password")).isEqualTo("mine");
    }

    @Test
    void aUrlIsTakenOnlyIfTheRestOfItIsTheSame() {
        GraphRecord withUrl = GraphRecord.of(Configs.of("evenkeel.store=postgres://app:a/b@c@db/x"), 1);
        List<HugeConfig> local = List.of(
                Configs.of("evenkeel.store=postgres://app:wrong@db/y"),
                Configs.of("evenkeel.store=postgres://app:mine@db/x"));
        assertThat(withUrl.options).containsEntry("evenkeel.store", "postgres://app:***@db/x");
        assertThat(withUrl.restore(local).getString("evenkeel.store")).isEqualTo("postgres://app:mine@db/x");
    }

    @Test
    void aSecretIsNeverShownToAnotherAddress() {
        assertThatThrownBy(() -> record.restore(List.of(Configs.postgres("elsewhere", "app", "mine"))))
                .hasMessageContainingAll("jdbc.password", "copy the graph's file");
    }
}
