//! Touches on their way from a user's transaction to every node.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::ErrorKind::Invalid;
use evenkeel::lab::{History, InboxRow, Pull};
use evenkeel::{Change, Freshness, Node, Store};
use evenkeel_lab::{Kind, Paused, Sql, eventually, on_stores};
use futures_util::future::try_join_all;

use super::{NOTHING, Scene, written};
use crate::support::{fails, put};

on_stores! { sql:
    async fn a_touch_statement_joins_the_transaction_and_keeps_its_key_as_text(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let key = "k'); DROP TABLE t; -- \\' ? $1 %s é";
        let touches = format!("{}; {}", scene.store.touch_sql(key)?, scene.store.touch_prefix_sql("")?);
        assert_eq!(scene.run(&format!("BEGIN; {touches}; ROLLBACK")).await?, NOTHING);
        assert_eq!(scene.run(&format!("BEGIN; {touches}; COMMIT")).await?, ["*", key]);
        fails(scene.store.touch_sql(""), Invalid, "empty");
        fails(scene.store.touch_prefix_sql("a\n"), Invalid, "control character");
        Ok(())
    }

    async fn an_invalid_key_widens_to_a_prefix(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let (long, cut) = (format!("'{}'", "x".repeat(1025)), format!("{}*", "x".repeat(1024)));
        for (value, touched) in [("'a/\tb'", "a/*"), ("''", "*"), ("NULL", "*"), (&long, &cut)] {
            let insert = format!("INSERT INTO evenkeel_inbox (namespace, touched, is_prefix) VALUES ('default', {value}, false)");
            assert_eq!(scene.run(&insert).await?, [touched]);
        }
        Ok(())
    }

    async fn a_one_shot_read_covers_an_outside_write(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let before = scene.store.head().await?;
        scene.sql.execute(&scene.store.touch_sql("k")?).await?;
        let after = Store::open(&scene.database.url()).await?.head().await?;
        assert_ne!(after, before);
        assert_eq!(scene.listener.news().await?, ["k"]);
        assert_eq!(scene.listener.seen, after, "nothing was left for the node to take in");
        Ok(())
    }

    async fn three_nodes_hear_every_commit_of_eight_writers_and_no_rollback(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        let (start, url) = (scene.store.head().await?, scene.database.url());
        let node = async || Node::builder(Store::open(&url).await?).poll(Duration::from_millis(20)).start().await;
        let nodes = try_join_all((0..3).map(|_| node())).await?;
        let writers = (0..8).map(|writer| write_at_random(&url, kind, writer));
        let committed: BTreeSet<_> = try_join_all(writers).await?.into_iter().flatten().collect();
        assert!((100..240).contains(&committed.len()), "{} of 240 committed", committed.len());
        for node in &nodes {
            eventually("the node to hear of exactly the committed rows", async || -> Result<()> {
                let heard: BTreeSet<_> = node.changes("").since(start).await?.changes.iter().map(written).collect();
                ensure!(heard == committed, "they differ in {:?}", heard.symmetric_difference(&committed).collect::<Vec<_>>());
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}

// SQLite has one writer at a time.
on_stores! { [postgres, mysql]:
    async fn the_transaction_with_the_lower_id_commits_last_and_blocks_no_pull(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        let mut slow = scene.database.sql().await?;
        scene.sql.execute("INSERT INTO t (id) VALUES (1)").await?;
        slow.execute("BEGIN; INSERT INTO t (id) VALUES (2)").await?;
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (3)").await?, ["t/1", "t/3"]);
        slow.execute("COMMIT").await?;
        assert_eq!(scene.listener.news().await?, ["t/2"]);
        Ok(())
    }

    async fn a_repeatable_read_writer_commits_after_the_head_has_moved(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        let mut writer = scene.database.sql().await?;
        writer.execute(&format!("{}; SELECT count(*) FROM t", begin(kind))).await?;
        scene.run("INSERT INTO t (id) VALUES (1)").await?;
        writer.execute("INSERT INTO t (id) VALUES (2)").await?;
        scene.store.commit(put("k", "v")).await?;
        scene.listener.node.read(Freshness::Latest).await?;
        writer.execute("INSERT INTO t (id) VALUES (3); COMMIT").await?;
        assert_eq!(scene.listener.news().await?, ["k", "t/2", "t/3"]);
        Ok(())
    }
}

fn begin(kind: Kind) -> &'static str {
    match kind {
        Kind::Sqlite => "BEGIN IMMEDIATE",
        Kind::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        _ => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; BEGIN",
    }
}

/// Returns the keys of the rows that it committed. Nothing is retried, so any failed transaction fails the test.
async fn write_at_random(url: &str, kind: Kind, writer: u64) -> Result<Vec<String>> {
    let (mut sql, mut random, mut committed) = (Sql::connect(url).await?, fastrand::Rng::with_seed(writer), Vec::new());
    for id in writer * 30..(writer + 1) * 30 {
        sql.execute(&format!("{}; INSERT INTO t (id) VALUES ({id})", begin(kind))).await?;
        sql.execute(&format!("UPDATE t SET a = 'x' WHERE id = {id}")).await?;
        tokio::time::sleep(Duration::from_millis(random.u64(..15))).await;
        let commits = random.u8(..4) > 0;
        sql.execute(if commits { "COMMIT" } else { "ROLLBACK" }).await?;
        committed.extend(commits.then(|| format!("t/{id}")));
    }
    Ok(committed)
}

#[tokio::test(start_paused = true)]
async fn up_to_ten_thousand_rows_are_exact_and_a_backlog_is_one_touch_of_everything() -> Result<()> {
    for (rows, expected) in [(10_000, (10_000, &[][..], None)), (15_000, (1, &[""][..], Some(14_999)))] {
        let paused = Paused::new(1);
        let (store, key) = (paused.store(), |id: i64| format!("tables/é{id:05}"));
        let before = store.head().await?;
        for id in 0..rows {
            paused.memory.add_to_inbox(InboxRow { id, touched: Some(key(id).into()), is_prefix: false });
        }
        store.head().await?;
        let pulled = paused.memory.pull(&Pull { since: Some(before), ..Pull::about(Vec::new()) }).await?;
        let wide: Vec<_> = pulled.changes.iter().filter(|change| change.kind().is_prefix()).map(Change::key).collect();
        assert_eq!((pulled.changes.len(), &wide[..], pulled.head.inbox), expected);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_node_clears_a_backlog_by_the_prefix_that_each_batch_shares() -> Result<()> {
    let paused = Paused::new(1);
    let before = paused.store().head().await?;
    for id in 0..15_000 {
        let touched = Some(format!("tables/é{id:05}").into());
        paused.memory.add_to_inbox(InboxRow { id, touched, is_prefix: false });
    }
    let _node = Node::builder(paused.store()).start().await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let pulled = paused.memory.pull(&Pull { since: Some(before), ..Pull::about(Vec::new()) }).await?;
    let touched: BTreeSet<_> = pulled.changes.iter().map(written).collect();
    assert_eq!(touched, (0..15).map(|n| format!("tables/é{n:02}*")).chain(["*".to_owned()]).collect());
    assert_eq!(pulled.head.inbox, None);
    Ok(())
}
