//! What a careless or unlucky caller is told.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::ErrorKind::{Conflict, Invalid};
use evenkeel::{BoxError, Commit, Node, StagedWork, Step, lab};
use evenkeel_lab::{Kind, Paused, on_stores};
use futures_util::FutureExt;
use tokio::time::sleep;

use crate::faulty::Faulty;
use crate::logs;
use crate::support::{fails, open, put};

on_stores! { all:
    async fn once_a_retry_under_its_key_is_refused_the_first_attempt_cannot_land(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        let commit = || put("a", "late").if_present("b").idempotency_key("order-7");
        faults.delays_commit.store(true, SeqCst);
        assert!(faulty.commit(commit()).now_or_never().is_none(), "the caller gives up with no answer");

        fails(store.commit(commit()).await, Conflict, "nothing was written");
        store.commit(put("b", "now the condition holds")).await?;
        let late = faults.delayed.lock().take().context("no attempt was delayed")?;
        lab::backend(&store).commit(&late).await?;
        assert_eq!(store.get("a").await?, None);
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn an_unchecked_read_outside_the_mirror_warns_once() -> Result<()> {
    let node = Node::builder(Paused::new(1).store()).mirror("in/").start().await?;
    node.commit(put("in/a", "").put("out/a", "")).await?;
    let snapshot = node.snapshot()?;
    logs::take();
    assert!(snapshot.get("in/a").is_some() && snapshot.get("in/b").is_none() && snapshot.list("in/").count() == 1);
    assert_eq!(logs::take(), [""; 0]);

    for _ in 0..3 {
        assert!(snapshot.get("out/a").is_none());
        assert_eq!(snapshot.list("").count(), 1);
    }
    let lines = logs::take();
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(lines[0].contains("out/a") && lines[0].contains("try_get") && lines[0].contains(file!()), "{lines:?}");
    assert!(lines[1].contains("try_list"), "{lines:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_users_entry_among_the_staged_changes_is_named_and_holds_up_no_other() -> Result<()> {
    struct Nothing;

    impl StagedWork for Nothing {
        async fn run(&self, _: &Step) -> Result<Commit, BoxError> {
            Ok(Commit::new())
        }
    }

    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    store.commit(put("evenkeel/staged/a", "mine")).await?;
    logs::take();
    node.run_staged("", Nothing)?;
    store.stage("b", ["", "on"]).await?;
    node.staged_finished("b").await?;
    sleep(Duration::from_secs(60)).await;

    let lines = logs::take();
    assert!(lines.len() == 1 && lines[0].contains("evenkeel/staged/a"), "{lines:?}");
    fails(store.stage("a", ["", "on"]).await, Invalid, "delete it");
    store.commit(Commit::new().delete("evenkeel/staged/a")).await?;
    store.stage("a", ["", "on"]).await?;
    Ok(node.staged_finished("a").await?)
}
