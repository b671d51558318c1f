//! What is said of tracking that has stopped working, and what its check costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::ErrorKind::Invalid;
use evenkeel::lab::Finding;
use evenkeel::{Error, Node, RowEvent, Store, Tracking};
use evenkeel_lab::{Kind, Paused, eventually, on_stores};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::{NOTHING, Scene};
use crate::logs;
use crate::support::fails;

const LEASE: Duration = Duration::from_secs(15);
const REBUILD: &str = "DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT)";

on_stores! { sql:
    async fn lost_triggers_are_a_fault_and_a_touch_at_each_check_until_they_are_mended(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let tracking = Tracking::new("t", "t/{id}")?;
        scene.store.track(&tracking).await?;
        assert_eq!(scene.listener.news().await?, ["t/*"], "what was cached before may be stale");
        assert_eq!(faults(&scene.store).await?, [None]);
        assert_eq!(scene.listener.news().await?, NOTHING);

        scene.run(REBUILD).await?;
        for _ in 0..2 {
            let fault = faults(&scene.store).await?.remove(0).unwrap_or_default();
            assert!(fault.contains("triggers are missing") && fault.contains("evenkeel track"), "{fault}");
            assert_eq!(scene.listener.news().await?, ["t/*"]);
        }
        scene.store.track(&tracking).await?;
        assert_eq!(scene.listener.news().await?, ["t/*"]);
        assert_eq!(faults(&scene.store).await?, [None]);
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (1)").await?, ["t/1"]);
        Ok(())
    }

    async fn every_node_shows_a_fault_in_its_status_until_the_table_is_untracked(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        let start = || Node::builder(scene.store.clone()).lease(Duration::from_secs(3)).start();
        let nodes = try_join_all([start(), start()]).await?;
        scene.sql.execute("DROP TABLE t").await?;
        let all_show = |faults| nodes.iter().all(|node| {
            node.status().tracked.iter().filter(|table| table.fault.is_some()).count() == faults
        });
        eventually("the fault", async || all_show(1)).await?;
        assert!(scene.store.untrack("t").await?);
        eventually("no fault", async || all_show(0)).await
    }

    async fn several_are_applied_together_or_not_at_all(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let (sound, other) = (Tracking::new("t", "t/{id}")?, Tracking::new("t", "a/{a}")?);
        fails(scene.store.track_all(&[sound.clone(), Tracking::new("t", "{nope}")?]).await, Invalid, "no column");
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (1)").await?, NOTHING);
        scene.store.track_all(&[sound, other]).await?;
        assert_eq!(scene.run("INSERT INTO t VALUES (2, 'x', '')").await?, ["a/*", "a/x", "t/*", "t/2"]);
        Ok(())
    }

    async fn a_printed_script_declares_and_undeclares(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let plain = |script: String| script.replace("DELIMITER //", "").replace("DELIMITER ;", "").replace(" //\n", ";");
        scene.run(&plain(scene.store.track_sql(&Tracking::new("t", "t/{id}")?).await?)).await?;
        scene.run(REBUILD).await?;
        assert!(matches!(faults(&scene.store).await?[..], [Some(_)]));
        scene.run(&plain(scene.store.untrack_sql("t").await?)).await?;
        assert_eq!(faults(&scene.store).await?, []);
        Ok(())
    }

    async fn triggers_with_no_declaration_are_adopted_with_their_template(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let key = "'); \\é{{/{a}''\"`/{id}";
        scene.track_with(&Tracking::new("t", key)?.prefix().on([RowEvent::Delete, RowEvent::Update])).await?;
        scene.track("t", "{b}").await?;
        let declared = scene.store.tracked().await?;
        scene.run("DELETE FROM evenkeel_entries WHERE namespace_id < 0").await?;
        assert_eq!(scene.store.tracked().await?, declared);
        assert_eq!(declared.iter().map(|it| (&*it.key, &it.fault)).collect::<Vec<_>>(), [(key, &None), ("{b}", &None)]);
        Ok(())
    }

    async fn a_cache_that_relies_on_tracking_which_was_never_applied_is_right_and_says_so(kind: Kind) -> Result<()> {
        let scene = Scene::new(kind).await?;
        let node = Node::builder(scene.store.clone()).lease(Duration::from_secs(3)).start().await?;
        let row = Arc::new(AtomicU64::new(0));
        let source = row.clone();
        let cache = node.cache().relies_on(Tracking::new("t", "t/{id}")?).build(move |id: u32, depends_on| {
            depends_on.key(format!("t/{id}"));
            std::future::ready(Ok::<_, Error>(Some(source.load(Ordering::SeqCst))))
        });
        for value in 1..=4 {
            row.store(value, Ordering::SeqCst);
            eventually("the new value", async || anyhow::Ok(cache.get(&1).await?.as_deref() == Some(&value))).await?;
        }
        eventually("the fault", async || node.status().tracked.iter().any(|table| table.fault.is_some())).await
    }

    async fn a_view_is_named_as_one(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.run("CREATE VIEW v AS SELECT id FROM t").await?;
        fails(scene.track("v", "{id}").await.map_err(|error| error.downcast().unwrap()), Invalid, "that is a view");
        Ok(())
    }
}

on_stores! { [postgres, mysql]:
    async fn the_check_waits_for_no_lock_on_the_table(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        scene.sql.execute(if kind == Kind::Mysql { "LOCK TABLES t WRITE" } else { "BEGIN; LOCK TABLE t" }).await?;
        assert_eq!(faults(&scene.store).await?, [None]);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_of_any_size_checks_about_three_times_a_lease_and_logs_a_fault_once() -> Result<()> {
    for size in [1, 50] {
        let paused = Paused::new(1);
        logs::take();
        paused.memory.set_table("t/{id}", Finding { fingerprint: String::new(), fault: Some("gone".to_owned()) });
        let _nodes = try_join_all((0..size).map(|_| Node::builder(paused.store()).lease(LEASE).start())).await?;
        sleep(LEASE * 10).await;
        // Each check of a faulty table makes one commit.
        let checks = paused.store().head().await?.revision();
        ensure!((30..=40).contains(&checks), "{size} nodes made {checks} checks");
        assert_eq!(logs::take().iter().filter(|line| line.contains("is not tracked")).count(), size);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loader_that_names_no_dependency_is_warned_of_once_unless_it_says_that_it_has_none() -> Result<()> {
    let node = Node::builder(Paused::new(1).store()).start().await?;
    logs::take();
    for name in ["silent", "declared"] {
        let cache = node.cache().name(name).build(move |key: u32, depends_on| async move {
            if name == "declared" {
                depends_on.none();
            }
            Ok::<_, Error>(Some(key))
        });
        try_join_all([cache.get(&1), cache.get(&2)]).await?;
    }
    let lines = logs::take();
    assert!(matches!(&lines[..], [line] if line.contains("no dependency") && line.contains("silent")), "{lines:?}");
    Ok(())
}

#[tokio::test]
async fn postgres_notices_ddl_that_changes_what_rows_say_and_rewrites_none() -> Result<()> {
    let mut scene = Scene::new(Kind::Postgres).await?;
    scene.run("CREATE TYPE tier AS ENUM ('free'); ALTER TABLE t ADD tier tier, ADD seats int").await?;
    scene.track("t", "t/{id}").await?;
    for ddl in ["ALTER TABLE t DROP seats, ADD seats int DEFAULT 9", "ALTER TYPE tier RENAME VALUE 'free' TO 'paid'"] {
        scene.run(ddl).await?;
        assert_eq!(faults(&scene.store).await?, [None]);
        assert_eq!(scene.listener.news().await?, ["t/*"], "{ddl}");
    }
    Ok(())
}

async fn faults(store: &Store) -> Result<Vec<Option<String>>> {
    Ok(store.tracked().await?.into_iter().map(|table| table.fault).collect())
}
