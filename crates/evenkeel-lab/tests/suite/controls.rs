//! What a caller can ask about, wait for and stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::ErrorKind::{Conflict, Invalid, Stale, Timeout, UnknownVersion};
use evenkeel::{
    BoxError, Commit, Entry, Error, FailedCondition, Freshness, Node, ReconcileOptions, Reconciler, StagedWork, Step,
};
use evenkeel_lab::{Kind, Paused, on_stores};
use tokio::time::{Instant, sleep};

use crate::faulty::Faulty;
use crate::support::{fails, keys, on_demand, open, put};

const SECOND: Duration = Duration::from_secs(1);

on_stores! { all:
    async fn a_conflict_says_which_condition_failed(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (old, node) = (store.commit(put("a", "1")).await?, on_demand(&store).start().await?);
        store.commit(put("a", "2")).await?;
        let met = || put("z", "").if_present("a").if_absent("z");
        for (commit, failed) in [
            (met().if_absent("a"), FailedCondition::Absent("a".into())),
            (met().if_present("b"), FailedCondition::Present("b".into())),
            (met().if_version("a", old), FailedCondition::Version("a".into())),
            (met().if_unchanged("", old), FailedCondition::Unchanged(String::new())),
        ] {
            let commit = commit.if_absent("y");
            assert_eq!(fails(store.commit(commit.clone()).await, Conflict, "").failed_condition(), Some(&failed));
            let planned = node.transact("z", |_| Ok::<_, Error>(commit.clone())).await;
            assert_eq!(fails(planned, Conflict, "").failed_condition(), Some(&failed));
        }
        assert_eq!(fails(store.commit(Commit::new()).await, Invalid, "").failed_condition(), None);
        Ok(())
    }

    async fn a_change_has_the_revision_of_its_commit(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (since, older) = (store.commit(put("gone", "")).await?, on_demand(&store).start().await?);
        let mut revisions = Vec::new();
        for commit in [put("a", ""), Commit::new().delete("gone"), Commit::new().touch_prefix("b/")] {
            revisions.push(store.commit(commit).await?.revision());
        }
        older.read(Freshness::Latest).await?;
        for node in [older, on_demand(&store).start().await?] {
            let changes = node.changes("").since(since).await?.changes;
            assert_eq!(changes.iter().map(|change| change.revision()).collect::<Vec<_>>(), revisions);
        }
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_checked_read_outside_the_mirror_fails() -> Result<()> {
    let node = Node::builder(Paused::new(1).store()).mirror("in/").start().await?;
    node.commit(put("in/a", "").put("out/a", "")).await?;
    let snapshot = node.snapshot()?;
    assert!(snapshot.try_get("in/a")?.is_some() && snapshot.try_get("in/b")?.is_none());
    assert_eq!(keys(snapshot.try_list("in/")?), ["in/a"]);
    fails(snapshot.try_get("out/a"), Invalid, "does not mirror");
    for prefix in ["out/", "in", ""] {
        fails(snapshot.try_list(prefix).map(keys), Invalid, "does not mirror");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_claim_says_how_long_it_lasts_and_its_fence_is_named_once_it_is_lost() -> Result<()> {
    let paused = Paused::new(1);
    let (link, store) = Faulty::wrap_on(&paused.store(), Some(paused.host.clone()));
    let node = Node::builder(store).start().await?;
    let claim = node.claim("job").await?.context("the claim is taken")?;
    sleep(SECOND * 60).await;
    link.is_cut_off.store(true, SeqCst);
    let (cut, promised) = (Instant::now(), claim.valid_for());
    assert!((SECOND * 8..SECOND * 15).contains(&promised), "{promised:?}");
    claim.lost().await;
    assert!(cut.elapsed().abs_diff(promised) < SECOND / 100 && claim.valid_for().is_zero());

    sleep(SECOND * 2).await;
    let late = paused.store().commit(put("a", "").if_fence(claim.fence())).await;
    assert_eq!(fails(late, Conflict, "fence").failed_condition(), Some(&FailedCondition::Fence));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_read_with_a_time_out_waits_that_long_and_no_longer() -> Result<()> {
    let paused = Paused::new(1);
    let (link, store) = Faulty::wrap_on(&paused.store(), Some(paused.host.clone()));
    let node = Node::builder(store).start().await?;
    node.read_within(Freshness::Default, Duration::ZERO).await?;
    let foreign = Freshness::AtLeast(Paused::new(2).store().head().await?);
    fails(node.read_within(foreign, SECOND).await, UnknownVersion, "");

    link.is_cut_off.store(true, SeqCst);
    let version = paused.store().commit(put("a", "")).await?;
    for limit in [SECOND / 20, SECOND * 30] {
        let began = Instant::now();
        fails(node.read_within(Freshness::AtLeast(version), limit).await, Timeout, "not fresh enough");
        assert_eq!(began.elapsed(), limit);
    }
    let mend = async {
        sleep(SECOND * 30).await;
        link.is_cut_off.store(false, SeqCst);
    };
    assert_eq!(tokio::join!(node.read_within(Freshness::Default, SECOND * 60), mend).0?.version(), version);
    node.shutdown().await;
    fails(node.read_within(Freshness::Latest, SECOND).await, Stale, "shut down");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stopped_reconciler_gets_no_call_and_holds_up_nobody_while_another_goes_on() -> Result<()> {
    let node = Node::builder(Paused::new(1).store()).start().await?;
    let (stuck, other) = (Work::new(Duration::MAX), Work::new(Duration::ZERO));
    let worker = node.start_reconciler("", stuck.clone(), ReconcileOptions::default())?;
    drop(node.start_reconciler("", other.clone(), ReconcileOptions::default())?);
    let version = node.commit(put("a", "")).await?;
    fails(node.settle(version).timeout(SECOND).await, Timeout, "reconciling");

    let (reconciled, ()) = tokio::join!(node.reconciled(), worker.stop());
    reconciled?;
    assert_eq!(Arc::strong_count(&stuck.calls), 1, "the node still has the reconciler");
    node.settle(node.commit(put("b", "")).await?).timeout(SECOND).await?;
    assert_eq!((stuck.calls.load(SeqCst), other.calls.load(SeqCst)), (1, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stopped_runner_hands_its_staged_change_to_another_at_once() -> Result<()> {
    let store = Paused::new(1).store();
    let (first, second) = (Node::builder(store.clone()).start().await?, Node::builder(store.clone()).start().await?);
    let stuck = Work::new(Duration::MAX);
    let worker = first.start_staged("", stuck.clone())?;
    store.stage("a", ["", "on"]).await?;
    sleep(SECOND * 5).await;
    second.run_staged("", Work::new(Duration::ZERO))?;

    let stopped = Instant::now();
    worker.stop().await;
    assert_eq!(Arc::strong_count(&stuck.calls), 1, "the node still has the work");
    second.staged_finished("a").await?;
    assert!(stopped.elapsed() < SECOND * 5 && stuck.calls.load(SeqCst) == 1 && first.status().is_fresh);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_leaves_while_it_waits_is_promised_nothing_more() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let request = || node.changes("").follower("python");
    let waiting = request().since(request().await?.version).wait(SECOND * 3).into_future();
    let leave = async {
        sleep(SECOND).await;
        assert!(request().leave()?);
        store.settle(store.commit(put("a", "")).await?).timeout(SECOND * 2).await
    };
    assert_eq!(tokio::try_join!(waiting, leave)?.0.valid_for, Duration::ZERO);
    node.shutdown().await;
    assert!(store.members().await?.is_empty());
    fails(node.changes("").leave(), Invalid, "named follower");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_follower_cannot_leave_for_its_namesake() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let request = || node.changes("").follower("twin");
    tokio::try_join!(request(), request())?;
    assert!(!request().leave()?);
    fails(store.settle(store.commit(put("a", "")).await?).timeout(SECOND * 3).await, Timeout, "twin");
    Ok(())
}

/// Counts its calls, each of which takes the same time.
#[derive(Clone)]
struct Work {
    calls: Arc<AtomicUsize>,
    takes: Duration,
}

impl Work {
    fn new(takes: Duration) -> Self {
        Self { calls: Arc::default(), takes }
    }

    async fn call(&self) -> Result<(), BoxError> {
        self.calls.fetch_add(1, SeqCst);
        sleep(self.takes).await;
        Ok(())
    }
}

impl Reconciler for Work {
    async fn apply(&self, _: &str, _: &Entry) -> Result<(), BoxError> {
        self.call().await
    }

    async fn remove(&self, _: &str) -> Result<(), BoxError> {
        self.call().await
    }
}

impl StagedWork for Work {
    async fn run(&self, _: &Step) -> Result<Commit, BoxError> {
        self.call().await.map(|()| Commit::new())
    }
}
