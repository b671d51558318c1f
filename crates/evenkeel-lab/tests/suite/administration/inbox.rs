//! An inbox that is huge, locked or not yet taken in.

use anyhow::{Result, ensure};
use evenkeel::{ErrorKind, Freshness, Node, Store};
use evenkeel_lab::{Database, Kind, eventually, on_stores};

use super::{LEASE, Scene};
use crate::logs;
use crate::support::{fails, on_demand, open, put, sized};

on_stores! { sql:
    async fn a_condition_sees_an_outside_write_that_no_node_has_taken_in(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let (before, mut sql) = (store.head().await?, database.sql().await?);
        sql.execute(&store.touch_sql("plans/1")?).await?;
        fails(store.commit(put("k", "v").if_unchanged("plans/", before)).await, ErrorKind::Conflict, "changed after");
        store.commit(put("k", "v").if_unchanged("other/", before)).await?;
        Ok(())
    }

    async fn with_no_node_running_a_backlog_does_not_fail_unrelated_conditions_for_good(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        database.sql().await?.execute(&insert_many("evenkeel_inbox (touched)", "'bulk'", 12_000)).await?;
        let commit = async || store.commit(put("k", "v").if_unchanged("other/", store.head().await?)).await;
        eventually("the commit to apply", async || commit().await.is_ok()).await
    }

    async fn a_node_starts_behind_a_backlog_in_a_few_commits_and_clears_it_with_no_touch_lost(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let (before, mut sql) = (store.head().await?, database.sql().await?);
        sql.execute(&insert_many("evenkeel_inbox (touched)", "'bulk'", sized(30_000, 1_000_000))).await?;
        sql.execute(&store.touch_sql("last")?).await?;
        let covers_the_last = async |node: &Node| {
            anyhow::Ok(node.changes("").since(before).await?.changes.iter().any(|change| change.affects("last")))
        };
        assert!(store.head().await?.revision() <= before.revision() + 1);
        let started = std::time::Instant::now();
        let node = on_demand(&store).start().await?;
        assert!(covers_the_last(&node).await? && started.elapsed().as_secs() < sized(60, 10));
        evenkeel_lab::wait::eventually_within(LEASE * sized(15, 200), "the inbox to be emptied", async || {
            node.read(Freshness::Latest).await?;
            anyhow::Ok(sql.query("SELECT 1 FROM evenkeel_inbox LIMIT 1").await?.is_empty())
        })
        .await?;
        let changes = node.changes("").since(before).await?.changes;
        assert!(changes.iter().any(|change| change.key() == "last"), "{changes:?}");
        Ok(())
    }
}

on_stores! { [postgres, mysql]:
    async fn a_large_update_reaches_the_caches_and_has_no_read_refused(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(Database::shared(kind).await?).await?;
        let rows = insert_many("plans", "2 + n, 0", sized(20_000, 300_000));
        let node = scene.node.clone();
        Scene::refuses_no_read(&node, async {
            let before = scene.store.head().await?;
            scene.sql.execute(&format!("BEGIN; {rows}; UPDATE plans SET seats = 6; COMMIT")).await?;
            let covered = scene.store.head().await?;
            ensure!(kind == Kind::Mysql || covered.revision() <= before.revision() + 2, "it took many commits");
            scene.caches(6).await
        })
        .await
    }

    async fn while_the_head_is_locked_reads_go_on_and_caches_are_right(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(Database::shared(kind).await?).await?;
        let (node, mut locker) = (scene.node.clone(), scene.database.sql().await?);
        locker.execute("BEGIN; UPDATE evenkeel_namespaces SET floor = floor").await?;
        Scene::refuses_no_read(&node, write_for_two_leases(&mut scene)).await?;
        assert!(node.status().error.is_some());
        // Whoever follows the touches has had none of those.
        fails(node.changes("").await, ErrorKind::Stale, "outside writes");
        locker.execute("COMMIT").await?;
        eventually("the feed to answer", async || node.changes("").await.is_ok()).await
    }
}

#[tokio::test]
async fn a_large_statement_on_postgres_writes_one_row() -> Result<()> {
    let (database, store) = open(Kind::Postgres).await?;
    let mut sql = database.sql().await?;
    sql.execute("CREATE TABLE t (id INT)").await?;
    store.track(&evenkeel::Tracking::new("t", "t/{id}")?).await?;
    let inbox = "SELECT count(*) || ' ' || count(*) FILTER (WHERE is_prefix AND touched = 't/') FROM evenkeel_inbox";
    sql.execute(&insert_many("t", "n", 1000)).await?;
    assert_eq!(sql.text(inbox).await?, "1000 0");
    sql.execute("INSERT INTO t VALUES (-1); DELETE FROM evenkeel_inbox; UPDATE t SET id = id").await?;
    assert_eq!(sql.text(inbox).await?, "1 1");
    Ok(())
}

/// MySQL locks the inbox along with any table whose triggers write to it.
#[tokio::test]
async fn while_a_tracked_table_is_locked_reads_go_on() -> Result<()> {
    let mut scene = Scene::new(Database::shared(Kind::Mysql).await?).await?;
    let node = scene.node.clone();
    scene.sql.execute("LOCK TABLES plans WRITE, evenkeel_inbox WRITE; UPDATE plans SET seats = 6").await?;
    let write_entries = async {
        let started = std::time::Instant::now();
        while started.elapsed() < LEASE * 2 {
            let version = scene.store.commit(put("entry", "w")).await?;
            node.read(Freshness::AtLeast(version)).await?;
            ensure!(scene.store.get("entry").await?.is_some());
        }
        Ok(())
    };
    Scene::refuses_no_read(&node, write_entries).await?;
    scene.sql.execute("UNLOCK TABLES").await?;
    scene.caches(6).await
}

#[tokio::test]
async fn a_turn_to_stale_and_back_is_logged_once_with_its_cause() -> Result<()> {
    let database = Database::private(Kind::Postgres).await?;
    let node = Node::builder(Store::open(&database.url()).await?).lease(LEASE).start().await?;
    let mut admin = database.admin().await?;
    let mut lines = logs::take();
    for (setting, line) in [("on", "stale; refusing"), ("off", "fresh again")] {
        admin.execute(&format!("ALTER SYSTEM SET default_transaction_read_only = {setting}")).await?;
        admin.execute("SELECT pg_reload_conf()").await?;
        eventually(line, async || {
            lines.extend(logs::take());
            lines.iter().any(|logged| logged.contains(line))
        })
        .await?;
        assert_eq!(node.snapshot().is_ok(), setting == "off");
    }
    let turns: Vec<_> = lines.iter().filter(|line| line.contains("stale;") || line.contains("fresh again")).collect();
    assert!(turns.len() == 2 && turns[0].contains("read-only"), "{lines:?}");
    Ok(())
}

async fn write_for_two_leases(scene: &mut Scene) -> Result<()> {
    let started = std::time::Instant::now();
    for seats in (6..).take_while(|_| started.elapsed() < LEASE * 2) {
        scene.sql.execute(&format!("UPDATE plans SET seats = {seats}")).await?;
        scene.caches(seats).await?;
    }
    Ok(())
}

/// A statement that inserts `columns` for each `n` from 0 up to `count`, on any store.
fn insert_many(table: &str, columns: &str, count: u32) -> String {
    let hundred = (0..100).map(|n| format!("SELECT {n} AS d")).collect::<Vec<_>>().join(" UNION ALL ");
    let numbers = format!("SELECT a.d * 10000 + b.d * 100 + c.d AS n FROM ({hundred}) a, ({hundred}) b, ({hundred}) c");
    format!("INSERT INTO {table} SELECT {columns} FROM ({numbers}) numbers WHERE n < {count}")
}
