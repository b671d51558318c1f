//! Followers that use one name.

use std::time::Duration;

use anyhow::Result;
use evenkeel::{ErrorKind, Node};
use evenkeel_lab::{Kind, Paused, on_stores};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{fails, open, put};

const SECOND: Duration = Duration::from_secs(1);

on_stores! { all:
    async fn a_settle_waits_for_both_followers_of_one_name(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let node = Node::builder(store.clone()).lease(SECOND * 600).start().await?;
        let ask = |since| node.changes("").follower("twin").since(since);
        let (quick, slow) = (ask(None).await?.version, ask(None).await?.version);
        let version = node.commit(put("a", "1")).await?;

        ask(Some(ask(Some(quick)).await?.version)).await?;
        fails(store.settle(version).timeout(SECOND * 3).await, ErrorKind::Timeout, "did not settle");

        // Two requests that are open at once cannot be one follower's.
        assert_eq!(ask(Some(slow)).await?.version, version);
        let wait = || ask(Some(version)).wait(SECOND * 600).into_future();
        tokio::select! {
            settled = store.settle(version).into_future() => assert_eq!(settled?, version),
            answers = async { tokio::join!(wait(), wait()) } => panic!("nothing changed, but got {answers:?}"),
        }
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_namesake_is_waited_for_as_long_as_it_was_promised_and_no_longer() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let (asked, promised) = (Instant::now(), node.changes("").follower("twin").await?.valid_for);
    let mut busy = node.changes("").follower("twin").stream();
    busy.next().await.transpose()?;
    tokio::spawn(async move { while busy.next().await.is_some() {} });

    store.settle(store.commit(put("a", "1")).await?).await?;
    assert!((promised..SECOND * 16).contains(&asked.elapsed()), "{:?}", asked.elapsed());
    let asked = Instant::now();
    store.settle(store.commit(put("a", "2")).await?).await?;
    assert!(asked.elapsed() < SECOND * 2, "{:?}", asked.elapsed());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_given_up_leaves_no_second_follower_behind() -> Result<()> {
    let store = Paused::new(1).store();
    let node = Node::builder(store.clone()).start().await?;
    let ask = |since| node.changes("a/").follower("only").since(since).wait(SECOND * 3);
    let held = ask(None).await?.version;
    node.commit(put("elsewhere", "")).await?;
    assert!(timeout(SECOND, ask(Some(held))).await.is_err());

    let version = node.commit(put("a/1", "")).await?;
    sleep(SECOND).await;
    ask(Some(ask(Some(held)).await?.version)).wait(Duration::ZERO).await?;
    assert_eq!(store.settle(version).timeout(SECOND * 2).await?, version);
    Ok(())
}
