//! Where the databases differ. Each warning is checked against what the database does.

use anyhow::Result;
use evenkeel::{RowEvent, Tracking};
use evenkeel_lab::Kind;

use super::{NOTHING, Scene};

fn mentions(warnings: &[String], words: &str) -> bool {
    warnings.iter().any(|warning| warning.contains(words))
}

#[tokio::test]
async fn sqlite_warns_of_rows_that_replace_removes() -> Result<()> {
    let mut scene = Scene::new(Kind::Sqlite).await?;
    assert!(mentions(&scene.track("T", "t/{A}").await?, "recursive_triggers"));
    scene.run("INSERT INTO t (id, a) VALUES (1, 'x')").await?;
    assert_eq!(scene.run("REPLACE INTO t (id, a) VALUES (1, 'y')").await?, ["t/y"]);
    assert_eq!(
        scene.run("PRAGMA recursive_triggers = ON; REPLACE INTO t (id, a) VALUES (1, 'z')").await?,
        ["t/y", "t/z"]
    );
    Ok(())
}

#[tokio::test]
async fn mysql_warns_of_truncate_and_cascades() -> Result<()> {
    let mut scene = Scene::new(Kind::Mysql).await?;
    scene.run("CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)").await?;
    let warnings = scene.track("child", "child/{id}").await?;
    assert!(mentions(&warnings, "TRUNCATE") && mentions(&warnings, "cascade"));
    let fill = "INSERT INTO t (id) VALUES (1), (2); INSERT INTO child VALUES (1), (2)";
    assert_eq!(scene.run(fill).await?, ["child/1", "child/2"]);
    assert_eq!(scene.run("DELETE FROM t WHERE id = 1; TRUNCATE child").await?, NOTHING);
    assert!(!mentions(&scene.track("t", "t/{id}").await?, "cascade"));
    Ok(())
}

#[tokio::test]
async fn postgres_tracks_truncate_in_any_schema_on_any_search_path() -> Result<()> {
    let mut scene = Scene::new(Kind::Postgres).await?;
    scene.run("CREATE SCHEMA app; CREATE TABLE app.t (id int); SET search_path = app").await?;
    assert_eq!(scene.track("app.t", "app/{id}/").await?, NOTHING);
    assert_eq!(scene.run("INSERT INTO t VALUES (1); INSERT INTO public.t (id) VALUES (2)").await?, ["app/1/"]);
    assert_eq!(scene.run("TRUNCATE t").await?, ["app/*"]);

    let helpers = "SELECT (SELECT count(*) FROM pg_proc WHERE proname ~ '^evenkeel_[0-9a-f]{12}_')
                        + (SELECT count(*) FROM pg_class WHERE relname ~ '^evenkeel_[0-9a-f]{12}_')";
    assert_eq!(scene.sql.number(helpers).await?, 2);
    scene.store.untrack("app.t").await?;
    assert_eq!(scene.sql.number(helpers).await?, 0);
    Ok(())
}

#[tokio::test]
async fn postgres_tracks_partitions_that_come_later() -> Result<()> {
    let mut scene = Scene::new(Kind::Postgres).await?;
    scene
        .run("CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)")
        .await?;
    let updates = Tracking::new("p", "p/{id}")?.on([RowEvent::Update]);
    assert!(mentions(&scene.store.track(&updates).await?, "moves a row"));
    assert!(mentions(&scene.track("p", "p/{id}").await?, "one partition is truncated"));
    scene.run("CREATE TABLE p2 PARTITION OF p DEFAULT").await?;
    assert_eq!(scene.run("INSERT INTO p2 VALUES (2)").await?, ["p/2"]);
    assert_eq!(scene.run("UPDATE p SET id = 1").await?, ["p/1", "p/2"]);
    assert_eq!(scene.run("TRUNCATE p1").await?, NOTHING);
    assert!(scene.store.untrack("p").await?);
    assert_eq!(scene.run("INSERT INTO p VALUES (3)").await?, NOTHING);
    Ok(())
}

#[tokio::test]
async fn postgres_tracking_again_enables_a_disabled_trigger() -> Result<()> {
    let mut scene = Scene::new(Kind::Postgres).await?;
    scene.track("t", "t/{id}").await?;
    assert_eq!(scene.run("ALTER TABLE t DISABLE TRIGGER USER; INSERT INTO t (id) VALUES (1)").await?, NOTHING);
    scene.track("t", "t/{id}").await?;
    assert_eq!(scene.run("DELETE FROM t").await?, ["t/1"]);
    Ok(())
}
