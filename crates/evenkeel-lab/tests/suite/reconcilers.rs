//! Reconcilers: which calls they get, in what order, and what a bad key costs the others.

mod failures;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use evenkeel::{BoxError, Commit, Entry, ErrorKind, Freshness, Node, ReconcileOptions, Reconciler, Store};
use evenkeel_lab::{Kind, Paused, eventually, on_stores};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::support::{fails, fill, on_demand, open, put, reopen, text};

const SECOND: Duration = Duration::from_secs(1);

/// Opens a graph for each entry. The value says how that goes.
#[derive(Default)]
struct Graphs {
    open: Mutex<BTreeMap<String, String>>,
    calls: Mutex<Vec<String>>,
    /// Calls that fail once for each time that they are listed.
    faults: Mutex<Vec<&'static str>>,
    in_hand: Mutex<BTreeSet<String>>,
    most_in_hand: Mutex<usize>,
    delay: Duration,
}

struct InHand<'a>(&'a Graphs, &'a str);

impl Drop for InHand<'_> {
    fn drop(&mut self) {
        self.0.in_hand.lock().remove(self.1);
    }
}

impl Graphs {
    async fn begin<'a>(&'a self, key: &'a str, call: String) -> Result<InHand<'a>, BoxError> {
        let is_alone = self.in_hand.lock().insert(key.to_owned());
        let (in_hand, count) = (InHand(self, key), self.in_hand.lock().len());
        let most = count.max(*self.most_in_hand.lock());
        *self.most_in_hand.lock() = most;
        self.calls.lock().push(if is_alone { call.clone() } else { format!("overlapping {call}") });
        sleep(self.delay).await;
        let fault = self.faults.lock().extract_if(.., |fault| *fault == call).next();
        fault.map_or(Ok(in_hand), |_| Err("not this time".into()))
    }

    fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock())
    }

    fn open_keys(&self) -> Vec<String> {
        self.open.lock().keys().cloned().collect()
    }
}

impl Reconciler for Graphs {
    async fn apply(&self, key: &str, entry: &Entry) -> Result<(), BoxError> {
        let value = text(Some(entry)).unwrap_or_default();
        let _in_hand = self.begin(key, format!("apply {key} {value}")).await?;
        match value {
            "fails" => return Err("the disk is full".into()),
            "hangs" => std::future::pending().await,
            "panics" => panic!("a bug"),
            "{" => entry.json::<u32>().map(|_| ())?,
            _ => {}
        }
        self.open.lock().insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), BoxError> {
        let _in_hand = self.begin(key, format!("remove {key}")).await?;
        self.open.lock().remove(key);
        Ok(())
    }

    async fn is_in_place(&self, key: &str) -> bool {
        self.open.lock().contains_key(key)
    }
}

struct Rig {
    paused: Paused,
    store: Store,
    node: Node,
    graphs: Arc<Graphs>,
}

impl Rig {
    /// Each call takes `delay`.
    async fn start(delay: Duration, options: ReconcileOptions) -> Result<Self> {
        let paused = Paused::new(1);
        let (store, graphs) = (paused.store(), Arc::new(Graphs { delay, ..Graphs::default() }));
        let node = on_demand(&store).start().await?;
        node.reconcile_with("g/", graphs.clone(), options)?;
        Ok(Self { paused, store, node, graphs })
    }

    async fn quick() -> Result<Self> {
        Self::start(Duration::ZERO, ReconcileOptions::default()).await
    }

    /// Pulls, waits for the reconciler, and gives the calls since the last time.
    async fn catch_up(&self) -> Result<Vec<String>> {
        self.node.read(Freshness::Latest).await?;
        timeout(600 * SECOND, self.node.reconciled()).await??;
        Ok(self.graphs.take_calls())
    }
}

on_stores! { all:
    async fn every_server_opens_what_exists_and_what_is_created_and_closes_what_is_dropped(kind: Kind) -> Result<()> {
        let (database, a) = open(kind).await?;
        a.commit(put("g/before", "1").put("other", "1")).await?;
        let (b, graphs) = (Node::builder(reopen(&database, &a).await?).start().await?, Arc::new(Graphs::default()));
        b.reconcile("g/", graphs.clone())?;
        b.reconciled().await?;
        assert_eq!(graphs.open_keys(), ["g/before"]);

        graphs.faults.lock().push("apply g/after 1");
        a.commit(put("g/after", "1").delete("g/before")).await?;
        eventually("the graphs to follow", async || graphs.open_keys() == ["g/after"]).await
    }
}

#[tokio::test(start_paused = true)]
async fn no_more_keys_are_in_hand_than_the_limit() -> Result<()> {
    let rig = Rig::start(SECOND, ReconcileOptions::default().concurrency(4)).await?;
    let began = Instant::now();
    fill(&rig.store, "g/", 20).await?;
    assert_eq!(rig.catch_up().await?.len(), 20);
    assert_eq!((*rig.graphs.most_in_hand.lock(), began.elapsed().as_secs()), (4, 5));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn changes_during_a_call_wait_for_it_and_only_the_newest_is_applied() -> Result<()> {
    let rig = Rig::start(10 * SECOND, ReconcileOptions::default()).await?;
    for value in ["1", "2", "3"] {
        rig.node.commit(put("g/a", value)).await?;
        sleep(SECOND).await;
    }
    assert_eq!(rig.catch_up().await?, ["apply g/a 1", "apply g/a 3"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_key_that_is_created_again_is_removed_and_then_applied() -> Result<()> {
    let rig = Rig::quick().await?;
    rig.store.commit(put("g/a", "1")).await?;
    rig.catch_up().await?;
    for drop in [Commit::new().delete("g/a"), Commit::new().delete_prefix("")] {
        rig.store.commit(drop).await?;
        rig.store.commit(put("g/a", "1")).await?;
        rig.graphs.faults.lock().push("remove g/a");
        assert_eq!(rig.catch_up().await?, ["remove g/a", "remove g/a", "apply g/a 1"]);
    }
    rig.store.commit(put("g/a", "2")).await?;
    assert_eq!(rig.catch_up().await?, ["apply g/a 2"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_prefix_delete_removes_only_what_is_under_it_and_a_touch_calls_nothing() -> Result<()> {
    let rig = Rig::quick().await?;
    rig.store.commit(put("g/a/1", "").put("g/a/2", "").put("g/ab", "")).await?;
    rig.catch_up().await?;
    rig.store.commit(Commit::new().delete_prefix("g/a/").touch("g/ab").touch_prefix("g/")).await?;
    assert_eq!(rig.catch_up().await?, ["remove g/a/1", "remove g/a/2"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_resync_makes_calls_only_for_what_differs() -> Result<()> {
    let rig = Rig::quick().await?;
    rig.store.commit(put("g/same", "1").put("g/changed", "1").put("g/deleted", "1")).await?;
    let backup = rig.paused.memory.backup();
    rig.store.commit(put("g/changed", "2").delete("g/deleted").put("g/added", "2")).await?;
    rig.catch_up().await?;

    rig.paused.memory.restore(&backup);
    let mut calls = rig.catch_up().await?;
    calls.sort();
    assert_eq!(calls, ["apply g/changed 1", "apply g/deleted 1", "remove g/added"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_sweep_opens_again_what_was_lost_locally() -> Result<()> {
    let rig = Rig::start(Duration::ZERO, ReconcileOptions::default().sweep(10 * SECOND)).await?;
    rig.store.commit(put("g/a", "1").put("g/b", "1").put("g/c", "1")).await?;
    rig.catch_up().await?;
    for lost in ["g/b", "g/a"] {
        rig.graphs.open.lock().remove(lost);
        sleep(11 * SECOND).await;
        assert_eq!(rig.graphs.take_calls(), [format!("apply {lost} 1")]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn waiting_for_reconcilers_does_not_wait_for_later_changes() -> Result<()> {
    let rig = Rig::start(10 * SECOND, ReconcileOptions::default()).await?;
    rig.node.commit(put("g/a", "1")).await?;
    let (waited, later) =
        tokio::join!(timeout(11 * SECOND, rig.node.reconciled()), rig.node.commit(put("g/b", "hangs")));
    later?;
    waited??;
    assert_eq!(rig.graphs.open_keys(), ["g/a"]);

    let (waited, ()) = tokio::join!(rig.node.reconciled(), rig.node.shutdown());
    fails(waited, ErrorKind::Stale, "shut down");
    sleep(SECOND).await;
    assert_eq!(Arc::strong_count(&rig.graphs), 1, "a call outlived the node");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_reconciler_that_could_never_run_is_refused() -> Result<()> {
    let node = Node::builder(Paused::new(1).store()).mirror("g/").start().await?;
    fails(node.reconcile("h/", Graphs::default()), ErrorKind::Invalid, "does not mirror");
    let options = ReconcileOptions::default();
    for options in [options.concurrency(0), options.timeout(Duration::ZERO), options.sweep(Duration::ZERO)] {
        fails(node.reconcile_with("g/", Graphs::default(), options), ErrorKind::Invalid, "above zero");
    }
    node.shutdown().await;
    fails(node.reconcile("g/", Graphs::default()), ErrorKind::Stale, "shut down");
    Ok(())
}
