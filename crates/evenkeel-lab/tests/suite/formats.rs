//! What a release stored must open, whole, in every later release.
//!
//! Each folder under `tests/fixtures` holds one backup of each store. Never write a released one again. To make the
//! folder for a new format, run these tests with `EVENKEEL_NEW_FIXTURES` set to its name.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::{ChangeKind, Commit, Entry, ErrorKind, Freshness, Node, Store, Version};
use evenkeel_lab::database::Backup;
use evenkeel_lab::{Database, Kind, eventually, on_stores};

use crate::support::SLOTS_TO_A_TRIM;

const FORMATS: [&str; 1] = ["format-1"];

on_stores! { [sqlite, postgres, mysql, etcd, zookeeper, pd]:
    async fn a_store_of_every_released_format_opens_whole(kind: Kind) -> Result<()> {
        if let Ok(format) = std::env::var("EVENKEEL_NEW_FIXTURES") {
            write(kind, &fixture(&format, kind)).await?;
        }
        for format in FORMATS {
            check(kind, &fixture(format, kind)).await.context(format)?;
        }
        Ok(())
    }
}

fn fixture(format: &str, kind: Kind) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{format}/{kind}.backup"))
}

fn named_commit() -> Commit {
    let deletes = Commit::new().delete("deleted").delete_prefix("dropped/");
    deletes.put("rewritten", "new").touch("touched").touch_prefix("wide/").idempotency_key("once")
}

/// Leaves something of each kind that is stored: entries, tombstones, a floor, a request, a member and an inbox row.
async fn write(kind: Kind, path: &Path) -> Result<()> {
    let database = Database::private(kind).await?;
    Store::builder(&database.url()).namespace("other").open().await?.commit(Commit::new().put("apart", "1")).await?;
    if kind.has_slots() {
        write_long_log(&database).await?;
    }
    let store = Store::open(&database.url()).await?;
    let first = Commit::new().put("binary/é", [0xFF, 0]).put("empty", "").put("rewritten", "old");
    store.commit(first.put("deleted", "").put("dropped/1", "")).await?;
    store.prune(Duration::ZERO).await?;
    store.commit(named_commit()).await?;

    let node = Node::builder(store).name("writer").lease(Duration::from_secs(2)).start().await?;
    let _unfinished = node.intent("intended").await?;
    node.shutdown().await;
    if kind.has_sql() {
        database
            .sql()
            .await?
            .execute("INSERT INTO evenkeel_inbox (namespace, touched) VALUES ('default', 'outside')")
            .await?;
    }
    std::fs::create_dir_all(path.parent().context("the path has no folder")?)?;
    database.backup().await?.save(path)
}

async fn check(kind: Kind, path: &Path) -> Result<()> {
    let database = Database::private(kind).await?;
    database.restore(&Backup::load(kind, path)?).await?;
    let other = Store::builder(&database.url()).namespace("other").open().await?;
    assert_eq!(other.list("", None, 9).await?.entries.iter().map(Entry::key).collect::<Vec<_>>(), ["apart"]);

    if kind.has_slots() {
        check_long_log(&database).await?;
    }

    let store = Store::open(&database.url()).await?;
    let node = Node::builder(store.clone()).retention(Duration::MAX).start().await?;
    let snapshot = node.snapshot()?;
    let stored: Vec<_> =
        snapshot.list("").map(|e| (e.key(), e.value(), e.created().revision(), e.version().revision())).collect();
    assert_eq!(stored, [("binary/é", &[0xFF, 0][..], 1, 1), ("empty", b"", 1, 1), ("rewritten", b"new", 1, 2)]);
    let rewritten = snapshot.get("rewritten").context("it is missing")?;
    let [first, second]: [Version; 2] = [rewritten.created(), rewritten.version()];
    assert_eq!(store.commit(named_commit()).await?, second);
    let overtaken = store.commit(Commit::new().if_unchanged("wide/x", first).touch("never")).await;
    assert_eq!(overtaken.map_err(|error| error.kind()), Err(ErrorKind::Conflict));

    let mut expected =
        vec![(ChangeKind::DeletePrefix, "dropped/"), (ChangeKind::Delete, "deleted"), (ChangeKind::Put, "rewritten")];
    expected.extend([(ChangeKind::TouchPrefix, "wide/"), (ChangeKind::Touch, "touched")]);
    expected.extend(kind.has_sql().then_some((ChangeKind::Touch, "outside")));
    expected.push((ChangeKind::Touch, "intended"));
    eventually("the history, the inbox and the dead member's intent", async || {
        let changes = node.changes("").since(first).await?.changes;
        anyhow::Ok(changes.iter().map(|change| (change.kind(), change.key())).eq(expected.iter().copied()))
    })
    .await?;

    let version = store.commit(Commit::new().if_version("rewritten", second).put("rewritten", "newer")).await?;
    let newest = node.read(Freshness::AtLeast(version)).await?;
    assert_eq!(newest.get("rewritten").map(|entry| (entry.value(), entry.created())), Some((&b"newer"[..], first)));
    Ok(())
}

/// A log that has been trimmed, a checkpoint with a member and a tombstone in it, and then a command in parts.
async fn write_long_log(database: &Database) -> Result<()> {
    let store = Store::builder(&database.url()).namespace("long").open().await?;
    let node = Node::builder(store.clone()).name("stayer").lease(Duration::from_secs(3600)).start().await?;
    store.commit(named_commit()).await?;
    for count in 1..=SLOTS_TO_A_TRIM {
        store.commit(Commit::new().put("count", count.to_string())).await?;
    }
    store.commit(Commit::new().put("large", vec![7; 600_000])).await?;
    std::mem::forget(node);
    Ok(())
}

async fn check_long_log(database: &Database) -> Result<()> {
    let store = Store::builder(&database.url()).namespace("long").open().await?;
    let entries = store.list("", None, 9).await?.entries;
    let stored: Vec<_> = entries.iter().map(|e| (e.key(), e.value(), e.created().revision())).collect();
    assert_eq!(stored, [("count", &b"600"[..], 2), ("large", &[7; 600_000], 602), ("rewritten", b"new", 1)]);
    assert_eq!(store.commit(named_commit()).await?, entries[2].version());
    assert_eq!(store.members().await?.iter().map(|member| &member.name).collect::<Vec<_>>(), ["stayer"]);
    Ok(())
}
