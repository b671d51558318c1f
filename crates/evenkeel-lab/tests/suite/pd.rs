//! What is particular to PD: its URLs, and a watch that only its leader takes.

use std::time::{Duration, Instant};

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Invalid};
use evenkeel::{Node, Store};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::proxy::AfterDrop;
use evenkeel_lab::{Database, Kind, Proxy, eventually};

use crate::logs;
use crate::support::{fails, is_full_size, put, reaches, subscribed};

#[tokio::test]
async fn a_url_that_cannot_work_is_refused_with_the_remedy() -> Result<()> {
    let host = Database::shared(Kind::Pd).await?.address();
    for (rest, words) in [
        (format!("app:{PASSWORD}@{host}"), "no accounts"),
        (format!("{host}?tls=true"), "no TLS"),
        (format!("{host}/a%40b"), "path"),
    ] {
        fails(Store::open(&format!("pd://{rest}")).await, Invalid, words);
    }
    let etcd = Database::private(Kind::Etcd).await?;
    fails(Store::open(&format!("pd://{}", etcd.address())).await, Incompatible, "grpc.port");
    Ok(())
}

#[tokio::test]
async fn a_read_tells_what_became_of_the_commit_of_a_writer_that_died() -> Result<()> {
    let database = Database::shared(Kind::Pd).await?;
    let proxy = Proxy::start(database.address()).await?;
    let doomed = Store::open(&database.url_via(&[proxy.address()])).await?;
    let (before, _) = database.footprint().await?;
    proxy.drop_reply("/accept", AfterDrop::HalfOpen);
    let has_both_votes = async || anyhow::Ok(database.footprint().await?.0 == before + 2);
    tokio::select! {
        outcome = doomed.commit(put("a", "")) => panic!("the commit ended: {outcome:?}"),
        stored = eventually("the promise and the slot", has_both_votes) => stored?,
    }
    proxy.refuse();
    assert!(Store::open(&database.url()).await?.get("a").await?.is_some());
    Ok(())
}

#[tokio::test]
async fn readers_that_come_and_go_leave_a_bounded_number_of_keys() -> Result<()> {
    let database = Database::shared(Kind::Pd).await?;
    for _ in 0..200 {
        Store::open(&database.url()).await?;
    }
    assert!(database.footprint().await?.0 < 140);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "run scripts/test slow"]
async fn hints_follow_the_leader_though_the_url_names_only_a_follower() -> Result<()> {
    let database = Database::builder(Kind::Pd).cluster().start().await?;
    let leader = database.leader().await?;
    let url = database.url_via(&[database.addresses()[(leader + 1) % 3]]);
    let (store, hour) = (Store::open(&url).await?, Duration::from_secs(3600));
    let node = Node::builder(Store::open(&url).await?).lease(hour * 3).poll(hour).start().await?;
    subscribed(&node).await?;
    reaches(&node, store.commit(put("a", "1")).await?).await?;

    database.kill_member(leader).await?;
    let heard = node.status().hints_heard;
    let commit = async || store.commit(put("a", "2")).await.ok();
    eventually("a hint from the next leader", async || commit().await.is_some() && node.status().hints_heard > heard)
        .await?;
    reaches(&node, store.commit(put("a", "3")).await?).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "run scripts/test slow"]
async fn hints_work_again_each_time_that_pd_comes_back() -> Result<()> {
    let database = Database::private(Kind::Pd).await?;
    let node = Node::builder(Store::open(&database.url()).await?).start().await?;
    subscribed(&node).await?;
    for _ in 0..2 {
        logs::take();
        database.kill().await?;
        eventually("the node to notice", async || node.status().hints.as_str() != "working").await?;
        if is_full_size() {
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        database.restart().await?;
        let (back, heard) = (Instant::now(), node.status().hints_heard);
        subscribed(&node).await?;
        Store::open(&database.url()).await?.commit(put("a", "")).await?;
        eventually("the hint", async || node.status().hints_heard > heard).await?;
        let (took, lines) = (back.elapsed(), logs::take());
        println!("a hint came after {took:.2?}, with {} lines of log", lines.len());
        assert!((1..10).contains(&lines.len()), "{lines:#?}");
        assert!(!is_full_size() || took < Duration::from_secs(5));
    }
    Ok(())
}
