//! Taking an entry through its states.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::{Conflict, Invalid};
use evenkeel::{BoxError, Commit, Node, StagedWork, Step};
use evenkeel_lab::{Kind, Paused, eventually, on_stores};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{cut_off, mortal, names, steady};
use crate::support::{fails, open, put, text};

const KEY: &str = "indexes/by_name";
const STATES: [&str; 4] = ["", "delete_only", "write_only", "readable"];

/// Work that notes each step that it is given, and can go wrong in one.
#[derive(Clone, Default)]
struct Work {
    steps: Arc<Mutex<Vec<String>>>,
    hangs_before: Option<&'static str>,
    panics_once_before: Option<&'static str>,
}

impl StagedWork for Work {
    async fn run(&self, step: &Step) -> Result<Commit, BoxError> {
        let again = if step.is_repeat() { " again" } else { "" };
        self.steps.lock().push(format!("{}>{}{again}", step.state(), step.next().unwrap_or("end")));
        if step.next().is_some() && step.next() == self.hangs_before {
            std::future::pending::<()>().await;
        }
        assert!(step.is_repeat() || step.next().is_none() || step.next() != self.panics_once_before, "out of memory");
        Ok(put("left", step.state()))
    }
}

impl Work {
    fn steps(&self) -> Vec<String> {
        self.steps.lock().clone()
    }

    async fn begins(&self, step: &str) -> Result<()> {
        eventually(step, async || self.steps().iter().any(|begun| begun.starts_with(step))).await
    }
}

fn position(snapshot: &evenkeel::Snapshot) -> usize {
    text(snapshot.get(KEY)).map_or(0, |state| state.parse().expect("the states are numbers"))
}

on_stores! { all:
    async fn one_of_several_runners_does_each_step_once(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let work = Work::default();
        let nodes = [steady(&store, "a").await?, steady(&store, "b").await?, steady(&store, "c").await?];
        nodes.iter().try_for_each(|node| node.run_staged("indexes/", work.clone()))?;
        store.stage(KEY, STATES).await?;
        nodes[0].staged_finished(KEY).await?;

        assert_eq!(work.steps(), [">delete_only", "delete_only>write_only", "write_only>readable", "readable>end"]);
        for node in nodes {
            assert_eq!(text(node.snapshot()?.get(KEY)), Some("readable"));
            node.shutdown().await;
        }
        assert_eq!(text(store.get("left").await?.as_ref()), Some("readable"), "the work's commits are applied");
        Ok(())
    }

    async fn another_server_resumes_the_step_that_a_dead_runner_was_in(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let ((link, first), second) = (mortal(&store, "first").await?, steady(&store, "second").await?);
        let (stuck, resumed) = (Work { hangs_before: Some("readable"), ..Work::default() }, Work::default());
        first.run_staged("", stuck.clone())?;
        store.stage(KEY, STATES).await?;
        stuck.begins("write_only>readable").await?;
        second.run_staged("", resumed.clone())?;
        assert_eq!(store.staged(KEY).await?.expect("it is under way").state(), "write_only");

        cut_off(&link);
        second.staged_finished(KEY).await?;
        assert_eq!(resumed.steps(), ["write_only>readable again", "readable>end"]);
        first.shutdown().await;
        second.shutdown().await;
        Ok(())
    }

    async fn turning_back_cancels_the_work_and_retraces_each_state(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (node, work) = (steady(&store, "a").await?, Work { hangs_before: Some("readable"), ..Work::default() });
        node.run_staged("", work.clone())?;
        store.stage(KEY, STATES).await?;
        work.begins("write_only>readable").await?;

        store.turn_back(KEY).await?;
        node.staged_finished(KEY).await?;
        assert_eq!(work.steps()[3..], ["write_only>delete_only", "delete_only>", ">end"]);
        assert!(node.snapshot()?.get(KEY).is_none());
        node.shutdown().await;
        Ok(())
    }

    async fn no_two_servers_are_ever_two_states_apart(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let runner = steady(&store, "runner").await?;
        let slow = Node::builder(store.clone()).hints(false).poll(Duration::from_millis(100)).start().await?;
        runner.run_staged("", Work::default())?;
        store.stage(KEY, ["", "1", "2", "3", "4", "5", "6"]).await?;
        let mut seen = Vec::new();
        eventually("the last state", async || -> Result<bool> {
            let pin = slow.pin("indexes/")?;
            // Long enough for a runner that ignored the pin to get ahead.
            sleep(Duration::from_millis(120)).await;
            let (held, newest) = (position(&pin), position(&runner.read(evenkeel::Freshness::Latest).await?));
            assert!(newest <= held + 1, "one server is in state {held}, and another in {newest}");
            seen.push(held);
            Ok(held == 6)
        })
        .await?;
        assert!(seen.len() > 2, "{seen:?}");
        runner.shutdown().await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_panics_shows_in_the_progress_and_is_tried_again() -> Result<()> {
    let store = Paused::new(1).store();
    let (node, work) = (steady(&store, "a").await?, Work { panics_once_before: Some("on"), ..Work::default() });
    node.run_staged("", work.clone())?;
    store.stage(KEY, ["", "on"]).await?;
    let error = async || Some(store.staged(KEY).await.ok()??.error()?.to_owned());
    assert!(eventually("the failure", error).await?.contains("out of memory"));
    node.staged_finished(KEY).await?;
    assert_eq!(work.steps(), [">on", ">on again", "on>end"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_runner_that_shuts_down_hands_over_without_a_lease_to_wait_out() -> Result<()> {
    let store = Paused::new(1).store();
    let (first, second) = (steady(&store, "first").await?, steady(&store, "second").await?);
    let stuck = Work { hangs_before: Some("on"), ..Work::default() };
    first.run_staged("", stuck.clone())?;
    store.stage(KEY, ["", "on"]).await?;
    stuck.begins(">on").await?;
    second.run_staged("", Work::default())?;

    let stopped = Instant::now();
    first.shutdown().await;
    assert_eq!(names(&store).await?, ["second"]);
    second.staged_finished(KEY).await?;
    assert!(stopped.elapsed() < Duration::from_secs(2), "{:?}", stopped.elapsed());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_change_that_cannot_begin_writes_nothing() -> Result<()> {
    let store = Paused::new(1).store();
    let head = store.stage("busy", STATES).await?;
    fails(store.stage(KEY, [""]).await, Invalid, "2 to 100 states");
    fails(store.stage(KEY, [""; 101]).await, Invalid, "2 to 100 states");
    fails(store.stage("", STATES).await, Invalid, "key");
    fails(store.stage(KEY, ["readable", ""]).await, Conflict, "is not in the state");
    fails(store.stage("busy", STATES).await, Conflict, "under way");
    fails(store.turn_back(KEY).await, Conflict, "no staged change");
    assert_eq!(store.head().await?, head);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn changes_that_keep_failing_do_not_starve_a_later_one() -> Result<()> {
    struct FailsOnBad;
    impl StagedWork for FailsOnBad {
        async fn run(&self, step: &Step) -> Result<Commit, BoxError> {
            if step.key().starts_with("bad") { Err("no".into()) } else { Ok(Commit::new()) }
        }
    }
    let store = Paused::new(1).store();
    for key in (0..20).map(|n| format!("bad{n}")).chain(["good".to_owned()]) {
        store.stage(&key, ["", "done"]).await?;
    }
    let node = Node::builder(store.clone()).start().await?;
    node.run_staged("", FailsOnBad)?;
    tokio::time::timeout(Duration::from_secs(60), node.staged_finished("good")).await??;
    assert_eq!(text(store.get("good").await?.as_ref()), Some("done"));
    Ok(())
}
