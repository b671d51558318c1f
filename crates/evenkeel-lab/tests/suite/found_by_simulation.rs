//! Faults that the simulation found, each cut down to a scenario.

use std::time::Duration;

use evenkeel::lab::{Backend, MemberRecord};
use evenkeel::{Commit, ErrorKind, Version};
use evenkeel_lab::Paused;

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
