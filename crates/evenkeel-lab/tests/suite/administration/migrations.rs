//! Writes that fire no trigger.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel::Tracking;
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Database, Kind, Process, on_stores};

use super::Scene;

const DOCS: &str = include_str!("../../../../../docs/outside-writers.md");

on_stores! { sql:
    async fn a_table_that_is_swapped_for_a_copy_reaches_the_caches_again_and_again(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(Database::shared(kind).await?).await?;
        let copy = "CREATE TABLE copy (id INT PRIMARY KEY, seats INT); INSERT INTO copy VALUES (1, 6)";
        scene.sql.execute(&format!("{copy}; ALTER TABLE plans RENAME TO old; ALTER TABLE copy RENAME TO plans")).await?;
        scene.caches(6).await?;
        scene.sql.execute("UPDATE plans SET seats = 7").await?;
        scene.caches(7).await
    }

    async fn a_write_while_the_triggers_were_away_for_a_moment_reaches_the_caches(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(Database::shared(kind).await?).await?;
        let script = scene.store.track_sql(&Tracking::new("plans", "plans/{id}")?).await?;
        let (away, back) = match kind {
            Kind::Postgres => ("ALTER TABLE plans DISABLE TRIGGER USER".into(), "ALTER TABLE plans ENABLE TRIGGER USER".into()),
            _ => {
                let name = script.split_whitespace().find(|word| word.contains("_update")).context("it has no trigger")?;
                let back = script.replace("DELIMITER //", "").replace("DELIMITER ;", "").replace(" //\n", ";");
                (format!("DROP TRIGGER {name}"), back)
            }
        };
        scene.sql.execute(&format!("{away}; UPDATE plans SET seats = 6; {back}")).await?;
        scene.caches(6).await
    }

    async fn a_django_migration_leaves_no_cache_stale(kind: Kind) -> Result<()> {
        migrate_and_write(kind, "django_migration.py").await
    }

    async fn an_alembic_batch_migration_leaves_no_cache_stale(kind: Kind) -> Result<()> {
        migrate_and_write(kind, "alembic_migration.py").await
    }

    async fn with_the_documented_filter_alembic_proposes_to_drop_nothing_of_evenkeels(kind: Kind) -> Result<()> {
        let scene = Scene::new(Database::shared(kind).await?).await?;
        let filter = DOCS.split("```python\n").nth(1).and_then(|rest| rest.split("```").next()).context("no filter")?;
        let without = python("alembic_autogenerate.py", &[&scene.database.url(), "include_name = None"]).await?;
        assert!(without.contains(&"evenkeel_entries".to_owned()), "{without:?}");
        assert_eq!(python("alembic_autogenerate.py", &[&scene.database.url(), filter]).await?, ["plans"]);
        Ok(())
    }
}

#[tokio::test]
async fn a_column_that_is_rewritten_with_no_trigger_reaches_the_caches() -> Result<()> {
    let mut scene = Scene::new(Database::shared(Kind::Postgres).await?).await?;
    scene.sql.execute("ALTER TABLE plans ALTER COLUMN seats TYPE bigint USING seats * 100").await?;
    scene.caches(500).await?;
    scene.sql.execute("ALTER TABLE plans ALTER COLUMN seats TYPE bigint USING seats + 1").await?;
    scene.caches(501).await
}

#[tokio::test]
async fn a_table_that_becomes_a_partition_is_still_heard_when_its_parent_is_written() -> Result<()> {
    let mut scene = Scene::new(Database::shared(Kind::Postgres).await?).await?;
    let parent = "CREATE TABLE parent (id INT NOT NULL, seats INT) PARTITION BY RANGE (id)";
    scene.sql.execute(&format!("{parent}; ALTER TABLE parent ATTACH PARTITION plans DEFAULT")).await?;
    for seats in [6, 7] {
        scene.sql.execute(&format!("UPDATE parent SET seats = {seats}")).await?;
        scene.caches(seats).await?;
    }
    Ok(())
}

#[tokio::test]
async fn tracking_again_mends_triggers_whose_account_was_dropped() -> Result<()> {
    let mut scene = Scene::new(Database::shared(Kind::Mysql).await?).await?;
    let (name, mut admin) = (scene.database.name().to_owned(), scene.database.admin().await?);
    let tracking = Tracking::new("plans", "other/{id}")?;
    admin.execute(&format!("CREATE USER g{name} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {name}.* TO g{name}")).await?;
    evenkeel::Store::open(&scene.database.url_as(&format!("g{name}"), PASSWORD)).await?.track(&tracking).await?;
    admin.execute(&format!("DROP USER g{name}; FLUSH TABLES {name}.plans")).await?;
    assert!(scene.sql.execute("UPDATE plans SET seats = 6").await.is_err());
    scene.store.track(&tracking).await?;
    scene.sql.execute("UPDATE plans SET seats = 7").await?;
    scene.caches(7).await
}

/// Each script changes the table in a way that rebuilds it on SQLite, and multiplies the seats by 10.
async fn migrate_and_write(kind: Kind, script: &str) -> Result<()> {
    let mut scene = Scene::new(Database::shared(kind).await?).await?;
    python(script, &[&scene.database.url()]).await?;
    scene.caches(50).await?;
    for seats in [6, 7] {
        scene.sql.execute(&format!("UPDATE plans SET seats = {seats}")).await?;
        scene.caches(seats).await?;
    }
    Ok(())
}

async fn python(script: &str, arguments: &[&str]) -> Result<Vec<String>> {
    let python = std::env::var("EVENKEEL_TEST_PYTHON").context(
        "this needs Django and Alembic: run scripts/test, which installs them and sets EVENKEEL_TEST_PYTHON",
    )?;
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/migrations").join(script);
    let process = Process::spawn(Command::new(python).arg(script).args(arguments))?;
    anyhow::ensure!(process.wait().await?.success(), "{}", process.stderr().join("\n"));
    Ok(process.stdout())
}
