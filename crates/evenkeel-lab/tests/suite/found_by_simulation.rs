//! Faults that the simulation found, each cut down to a scenario.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use evenkeel::lab::{MemberRecord, Membership};
use evenkeel::{BoxError, Commit, ErrorKind, Node, StagedWork, Step, Version};
use evenkeel_lab::Paused;
use tokio::time::sleep;

use crate::faulty::Faulty;

#[tokio::test(start_paused = true)]
async fn a_report_of_a_discarded_version_does_not_count_even_below_the_floor() {
    let paused = Paused::new(1);
    let (memory, store) = (&paused.memory, paused.store());
    let commit = async || store.commit(Commit::new().put("k", "v")).await.unwrap();
    let report = async |version: Version| {
        let report = format!(r#"{{"name": "frozen", "version": "{version}"}}"#);
        memory.join(&MemberRecord { id: 1, sequence: 1, lease: Duration::from_secs(15), report }).await.unwrap();
    };
    let backup = memory.backup();
    let discarded = commit().await;
    memory.restore(&backup);
    let target = commit().await;
    commit().await;
    store.prune(Duration::ZERO).await.unwrap();

    report(discarded).await;
    let error = store.settle(target).timeout(Duration::from_secs(1)).await.unwrap_err();
    assert_eq!((error.kind(), error.blockers().len()), (ErrorKind::Timeout, 1));
    report(target).await;
    assert_eq!(store.settle(target).timeout(Duration::from_secs(1)).await.unwrap(), target);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_has_joined_again_gives_no_pin_until_it_has_pulled() {
    let paused = Paused::new(1);
    let backup = paused.memory.backup();
    let (link, store) = Faulty::wrap_on(&paused.store(), Some(paused.host.clone()));
    let node = Node::builder(store).start().await.unwrap();
    node.commit(Commit::new().put("k", "discarded")).await.unwrap();
    link.refuses_pulls.store(true, SeqCst);
    paused.memory.restore(&backup);

    // Its first renewal finds the record gone.
    sleep(Duration::from_secs(6)).await;
    assert_eq!(paused.memory.members().await.unwrap().len(), 1);
    assert!(node.snapshot().is_ok());
    assert_eq!(node.pin("").unwrap_err().kind(), ErrorKind::Stale);
    link.refuses_pulls.store(false, SeqCst);
    sleep(Duration::from_secs(3)).await;
    assert!(node.pin("").unwrap().get("k").is_none());
}

#[tokio::test(start_paused = true)]
async fn a_staged_change_that_a_restore_brings_back_unseen_is_run_again() {
    struct NoWork;
    impl StagedWork for NoWork {
        async fn run(&self, _: &Step) -> Result<Commit, BoxError> {
            Ok(Commit::new())
        }
    }
    let paused = Paused::new(1);
    let store = paused.store();
    store.stage("k", ["", "done"]).await.unwrap();
    let (link, linked) = Faulty::wrap_on(&store, Some(paused.host.clone()));
    let node = Node::builder(linked).start().await.unwrap();
    let backup = paused.memory.backup();

    // The runner reads from the store that the change has ended, and the node never pulls that.
    link.refuses_pulls.store(true, SeqCst);
    store.commit(Commit::new().delete("evenkeel/staged/k")).await.unwrap();
    node.run_staged("", NoWork).unwrap();
    sleep(Duration::from_secs(1)).await;
    paused.memory.restore(&backup);
    link.refuses_pulls.store(false, SeqCst);

    sleep(Duration::from_secs(60)).await;
    assert_eq!(store.get("k").await.unwrap().unwrap().value(), b"done");
}
