package io.evenkeel.gravitino;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.evenkeel.gravitino.lab.Database;
import io.evenkeel.lab.Wait;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class CacheCases {
    static final Name TAG = Name.of("TAG", "lake", "it");
    private static final Name TABLE = Name.of("TABLE", "lake", "store", "sales", "it");
    private static final Name CATALOG = Name.of("CATALOG", "lake", "store");

    final Tables tables;
    final Member member;
    private final String kind;

    CacheCases(String kind) {
        this.kind = kind;
        tables = new Tables(kind);
        member = tables.join("track", "true");
    }

    @BeforeEach
    void beginEmpty() {
        member.caching().entries.clear();
        member.entries.endLoads();
    }

    @AfterAll
    void leave() {
        tables.close();
    }

    @Test
    void aWriteToEachTableEvictsWhatIsBuiltFromItsRowAndNoOther() {
        Map<String, Name> built = new HashMap<>(Map.of(
                "metalake_meta", Name.of("METALAKE", "it"),
                "catalog_meta", Name.of("CATALOG", "lake", "it"),
                "schema_meta", Name.of("SCHEMA", "lake", "store", "it"),
                "tag_relation_meta", TABLE.related("TAG_METADATA_OBJECT_REL"),
                "policy_relation_meta", TABLE.related("POLICY_METADATA_OBJECT_REL"),
                "owner_meta", TABLE.related("OWNER_REL"),
                "model_version_info", Name.of("MODEL_VERSION", "lake", "store", "sales", "it", "0"),
                "job_template_meta", Name.of("JOB_TEMPLATE", "lake", "it")));
        for (String table : Triggers.wanted().keySet()) {
            String entity = table.replaceAll("_.*", "").toUpperCase(Locale.ROOT);
            if (entity.equals("ROLE")) {
                continue;
            }
            boolean isInSchema = Set.of("TABLE", "VIEW", "FILESET", "TOPIC", "FUNCTION", "MODEL")
                    .contains(entity);
            Name name = built.getOrDefault(
                    table,
                    isInSchema ? Name.of(entity, "lake", "store", "sales", "it") : Name.of(entity, "lake", "it"));
            boolean goesById = Tables.column(table).endsWith("_id");
            member.entries.clear();
            assertThat(List.of(TABLE, Name.of("MODEL", "lake", "store", "sales", "it"), name))
                    .allMatch(member::keeps);

            writeAndCatchUp(table, goesById ? "8" : "'other'");
            assertThat(member.entries.contains(name))
                    .as("another row of " + table)
                    .isTrue();
            writeAndCatchUp(table, goesById ? "7" : "'it'");
            assertThat(member.entries.contains(name)).as(table).isFalse();
        }
    }

    @Test
    void whatNamesOtherEntitiesFollowsThem() {
        Map.of(
                        "role_meta",
                        Name.of("USER", "lake", "it"),
                        "role_meta_securable_object",
                        TABLE.related("METADATA_OBJECT_ROLE_REL"),
                        "job_template_meta",
                        Name.of("JOB", "lake", "it"),
                        "tag_meta",
                        TABLE.related("TAG_METADATA_OBJECT_REL"),
                        "tag_relation_meta",
                        CATALOG.related("TAG_METADATA_OBJECT_REL"),
                        "user_meta",
                        TABLE.related("OWNER_REL"),
                        "fileset_meta",
                        TAG.related("TAG_METADATA_OBJECT_REL"))
                .forEach((table, name) -> {
                    assertThat(member.keeps(name)).isTrue();
                    writeAndCatchUp(table, "99");
                    assertThat(member.entries.contains(name)).as(table).isFalse();
                });
    }

    @Test
    void aRenamedOrDroppedParentTakesItsChildrenAlong() {
        // Gravitino stores the levels of a nested schema with a control character between them.
        Name nested = Name.of("TABLE", "lake", "store", "sales:eu", "it");
        tables.write("catalog_meta", "'store'");
        tables.write("schema_meta", "'sales\u0001eu'");
        for (String change : List.of(
                "UPDATE catalog_meta SET catalog_name = 'shop' WHERE catalog_name = 'store'",
                "DELETE FROM schema_meta WHERE schema_name LIKE 'sales%'")) {
            assertThat(member.caching().keeps(nested) && member.keeps(TAG)).isTrue();
            tables.database.run(change);
            member.step.catchUp();
            assertThat(member.entries.contains(nested)).as(change).isFalse();
            assertThat(member.entries.contains(TAG)).isTrue();
        }
    }

    @Test
    void aCommitThatComesLateIsNotPassedBy() throws SQLException {
        try (Connection slow = tables.database.begin("INSERT INTO tag_meta VALUES (7, 'late')")) {
            writeAndCatchUp("topic_meta", "1");
            assertThat(member.keeps(TAG)).isTrue();
            slow.commit();
        }
        Wait.until("the eviction", () -> !member.entries.contains(TAG));
    }

    @Test
    void ofABatchOnlyWhatWasNotOvertakenIsKept() {
        Name other = Name.of("TAG", "lake", "other");
        assertThat(List.of(TAG, other, TABLE))
                .allMatch(name -> member.entries.get(name).isEmpty());
        writeAndCatchUp("tag_meta", "7");
        // Gravitino looks again for an id, which must not start the load afresh.
        assertThat(member.entries.get(TAG)).isEmpty();
        member.entries.offer(TAG, "old", 7L, false);
        member.entries.offer(other, "old", 8L, false);
        member.entries.offer(TABLE, "without its columns", 9L, false);
        assertThat(Stream.of(TAG, other, TABLE).filter(member.entries::contains))
                .containsExactly(other);
    }

    @Test
    void aWriteIsNotKeptButIsHeardOfAtOnce() {
        Name list = TABLE.related("TAG_METADATA_OBJECT_REL");
        assertThat(member.keeps(list)).isTrue();
        tables.write("tag_meta", "7");
        member.entries.offer(TAG, "written", 7L, false);
        assertThat(List.of(TAG, list)).noneMatch(member.entries::contains);
    }

    @Test
    void aRoleIsNeverKeptAndWhatItNamesIsAsNewAsItIs() {
        Name role = Name.of("ROLE", "lake", "it");
        assertThat(member.keeps(TABLE) && member.entries.get(role).isEmpty()).isTrue();
        tables.write("table_meta", "7");
        member.entries.offer(role, "read", 1L, true);
        assertThat(List.of(role, TABLE)).noneMatch(member.entries::contains);
    }

    @Test
    void anOwnerIsKeptUntilItChanges() {
        member.entries.owner(7, () -> "old");
        assertThat(member.entries.owner(7, () -> "new")).isEqualTo("old");
        writeAndCatchUp("owner_meta", "7");
        assertThat(member.entries.owner(7, () -> "new")).isEqualTo("new");
    }

    @Test
    void aHotEntryExpires() {
        member.keeps(TAG);
        List<Object> read = new ArrayList<>();
        for (int third = 0; third < 3; third++) {
            member.clock.addAndGet(Member.EXPIRY.dividedBy(3).toNanos());
            read.add(member.read(TAG, () -> "new"));
        }
        assertThat(read).containsExactly("old", "old", "new");
    }

    @Test
    void withoutWorkingTriggersNothingIsKept() {
        try (Tables fresh = new Tables(kind)) {
            Member untracked = fresh.join();
            assertThat(Triggers.fault(untracked.step.client.trackedTables()))
                    .contains("the table metalake_meta is not tracked");
            assertThat(untracked.keeps(TAG)).isFalse();

            fresh.join("track", " TRUE ");
            assertThat(untracked.caching().keeps(TAG)).isTrue();

            fresh.database.run("DROP TABLE topic_meta");
            fresh.database.run("CREATE TABLE topic_meta (topic_id BIGINT)");
            Wait.until("the cache to be off", () -> !untracked.keeps(TAG));
            assertThat(Triggers.fault(untracked.step.client.trackedTables()).orElseThrow())
                    .contains("topic_meta do not work");
        }
    }

    @Test
    void faultySettingsAreRefused() {
        assertThatThrownBy(() -> tables.join("trak", "true"))
                .hasMessageContainingAll("gravitino.evenkeel.trak", "track");
        assertThatThrownBy(() -> tables.join("settle", "yes")).hasMessageContaining("give true or false");
        assertThatThrownBy(() -> new Step("jdbc:h2", Database.USER, Database.PASSWORD, Map.of()))
                .hasMessageContaining("PostgreSQL or MySQL");
    }

    private void writeAndCatchUp(String table, String key) {
        tables.write(table, key);
        member.step.catchUp();
    }
}
