//! What most tests need: a store with its database, and short ways to say what it should hold.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::{Commit, Entry, Error, ErrorKind, Node, NodeBuilder, Store, Version, lab};
use evenkeel_lab::{Database, Kind, eventually};

/// On ZooKeeper and PD, this many commits in a row make two checkpoints, and the second lets the first slots go.
pub const SLOTS_TO_A_TRIM: u64 = 600;

/// An empty store. Keep the database for as long as the store is in use.
pub async fn open(kind: Kind) -> Result<(Database, Store)> {
    let database = Database::shared(kind).await?;
    let store = Store::open(&database.url()).await?;
    Ok((database, store))
}

/// A handle with connections of its own, as another server would have. Only its clones can reach a memory store.
pub async fn reopen(database: &Database, store: &Store) -> Result<Store> {
    Ok(if database.kind() == Kind::Memory { store.clone() } else { Store::open(&database.url()).await? })
}

/// A node that pulls only when a reader asks, so that the test decides what each pull covers.
pub fn on_demand(store: &Store) -> NodeBuilder {
    let hour = Duration::from_secs(3600);
    Node::builder(store.clone()).hints(false).lease(hour * 3).poll(hour)
}

pub fn put(key: impl Into<String>, value: impl Into<Vec<u8>>) -> Commit {
    Commit::new().put(key, value)
}

/// Writes `count` entries under `prefix`, numbered from `000000`, in as few commits as the limits allow.
pub async fn fill(store: &Store, prefix: &str, count: usize) -> Result<Version> {
    for start in (0..count).step_by(Commit::MAX_OPERATIONS) {
        let numbers = start..count.min(start + Commit::MAX_OPERATIONS);
        store.commit(numbers.fold(Commit::new(), |commit, n| commit.put(format!("{prefix}{n:06}"), "first"))).await?;
    }
    Ok(store.head().await?)
}

pub async fn entries(store: &Store, prefix: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok::<_, Error>(())
    };
    store.scan(prefix, keep).await?;
    Ok(entries)
}

pub fn keys<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<&'a str> {
    entries.into_iter().map(Entry::key).collect()
}

pub fn text(entry: Option<&Entry>) -> Option<&str> {
    entry.map(|entry| std::str::from_utf8(entry.value()).expect("the test wrote text"))
}

/// Waits until a default read shows `version`. It asks for no pull, so the node must get there by itself.
pub async fn reaches(node: &Node, version: Version) -> Result<()> {
    eventually("the node to reach the version", async || -> Result<()> {
        let held = node.snapshot()?.version();
        ensure!(held == version, "it holds {held}, not {version}: {:?}", node.status());
        Ok(())
    })
    .await
}

/// Waits until a node that mirrors everything reaches the head, and compares it with the store, entry by entry.
pub async fn converges(node: &Node, store: &Store) -> Result<()> {
    reaches(node, store.head().await?).await?;
    let stored = entries(store, "").await?;
    ensure!(node.snapshot()?.list("").eq(&stored), "the node is at the head, and differs from the store");
    Ok(())
}

/// Asserts an error of this kind, whose message has these words.
#[track_caller]
pub fn fails<T: Debug>(result: evenkeel::Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.expect_err("this should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error:?} does not say {words:?}");
    assert!(!format!("{error:?}").contains(evenkeel_lab::database::PASSWORD), "{error:?} shows the password");
    error
}

/// Waits until the node's status shows an error of this kind, with these words.
pub async fn reports(node: &Node, kind: ErrorKind, words: &str) -> Result<()> {
    eventually("the status to show the error", async || -> Result<()> {
        let error = node.status().error;
        let is_shown = error.as_ref().is_some_and(|error| error.kind() == kind && error.to_string().contains(words));
        ensure!(is_shown, "it shows {error:?}");
        Ok(())
    })
    .await
}

pub fn has_hints(store: &Store) -> bool {
    lab::backend(store).signals().is_some()
}

/// Waits until the node's subscription works, on a store that has them.
pub async fn subscribed(node: &Node) -> Result<()> {
    let wanted = if has_hints(node.store()) { "working" } else { "off" };
    eventually("the subscription", async || node.status().hints.as_str() == wanted).await
}

/// Whether `EVENKEEL_FULL_SIZE=1` asks for the real times and numbers. Only then are time limits asserted, so such a
/// run needs a quiet machine.
pub fn is_full_size() -> bool {
    std::env::var_os("EVENKEEL_FULL_SIZE").is_some_and(|value| value == "1")
}

pub fn sized<T>(scaled_down: T, full: T) -> T {
    if is_full_size() { full } else { scaled_down }
}
