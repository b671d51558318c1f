//! Handlers that fail, hang or panic, and a store that goes away.

use evenkeel_lab::{Database, Proxy};

use super::*;

fn failing(node: &Node) -> Vec<String> {
    node.status().failing.into_iter().map(|failing| failing.key).collect()
}

on_stores! { network:
    async fn a_graph_created_during_an_outage_is_opened_after_it(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let (a, proxy) = (Store::open(&database.url()).await?, Proxy::start(database.address()).await?);
        let b = Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).start().await?;
        let graphs = Arc::new(Graphs::default());
        b.reconcile("g/", graphs.clone())?;

        proxy.refuse();
        proxy.cut();
        eventually("the outage to show", async || b.status().error.is_some()).await?;
        a.commit(put("g/a", "1")).await?;
        proxy.pass();
        eventually("the graph to open", async || graphs.open_keys() == ["g/a"]).await
    }
}

#[tokio::test(start_paused = true)]
async fn bad_keys_delay_no_other_and_are_named_until_they_are_cured() -> Result<()> {
    let rig = Rig::start(Duration::ZERO, ReconcileOptions::default().timeout(5 * SECOND)).await?;
    rig.node
        .commit(put("g/1", "fails").put("g/2", "hangs").put("g/3", "panics").put("g/4", "{").put("g/5", ""))
        .await?;
    sleep(SECOND).await;
    assert_eq!(rig.graphs.open_keys(), ["g/5"]);
    assert!(timeout(100 * SECOND, rig.node.reconciled()).await.is_err());

    let status = rig.node.status();
    assert_eq!(failing(&rig.node), ["g/1", "g/2", "g/3", "g/4"]);
    for (failing, words) in status.failing.iter().zip(["the disk is full", "took over 5s", "panicked: a bug", "g/4"]) {
        assert!(failing.error.to_string().contains(words), "{failing:?}");
        assert!((5..20).contains(&failing.attempts) && failing.retry_in <= 30 * SECOND, "{failing:?}");
    }
    rig.graphs.take_calls();
    sleep(status.failing[0].retry_in - Duration::from_millis(2)).await;
    assert!(!rig.graphs.take_calls().contains(&"apply g/1 fails".to_owned()));
    sleep(Duration::from_millis(5)).await;
    assert!(rig.graphs.take_calls().contains(&"apply g/1 fails".to_owned()));

    rig.node.commit(put("g/1", "").put("g/2", "").put("g/3", "").delete("g/4")).await?;
    timeout(6 * SECOND, rig.node.reconciled()).await??;
    assert_eq!(rig.graphs.open_keys(), ["g/1", "g/2", "g/3", "g/5"]);
    assert!(failing(&rig.node).is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_graph_that_is_removed_while_it_opens_or_fails_is_not_opened_again() -> Result<()> {
    for value in ["1", "fails"] {
        let rig = Rig::start(10 * SECOND, ReconcileOptions::default()).await?;
        rig.node.commit(put("g/a", value)).await?;
        sleep(SECOND).await;
        rig.node.commit(Commit::new().delete("g/a")).await?;
        sleep(600 * SECOND).await;
        assert_eq!(rig.graphs.take_calls(), [format!("apply g/a {value}"), "remove g/a".to_owned()]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn retries_of_keys_that_hang_leave_room_for_new_work() -> Result<()> {
    let rig = Rig::start(Duration::ZERO, ReconcileOptions::default().concurrency(2)).await?;
    rig.node.commit(put("g/1", "hangs").put("g/2", "hangs").put("g/3", "hangs")).await?;
    sleep(200 * SECOND).await;
    for number in 0..10 {
        rig.node.commit(put("g/good", number.to_string())).await?;
        sleep(SECOND).await;
        assert_eq!(rig.graphs.open.lock()["g/good"], number.to_string());
        sleep(17 * SECOND).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_new_work_does_not_starve_a_retry() -> Result<()> {
    let rig = Rig::start(SECOND, ReconcileOptions::default().concurrency(2)).await?;
    rig.graphs.faults.lock().push("apply g/unlucky 1");
    rig.node.commit(put("g/unlucky", "1")).await?;
    for _ in 0..40 {
        fill(&rig.store, "g/busy/", 6).await?;
        rig.node.read(Freshness::Latest).await?;
        sleep(SECOND / 2).await;
    }
    assert!(rig.graphs.open.lock().contains_key("g/unlucky"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failing_key_stays_in_the_status_while_it_waits_its_turn_and_through_a_resync() -> Result<()> {
    let rig = Rig::start(Duration::ZERO, ReconcileOptions::default().concurrency(1)).await?;
    for commit in [put("g/bad", "fails"), put("g/slow", "hangs"), put("g/bad", "fails")] {
        rig.node.commit(commit).await?;
        sleep(SECOND).await;
        assert_eq!(failing(&rig.node), ["g/bad"]);
    }
    rig.store.commit(put("other", "")).await?;
    rig.store.prune(Duration::ZERO).await?;
    rig.node.read(Freshness::Latest).await?;
    assert_eq!((rig.node.status().resyncs, failing(&rig.node)), (1, vec!["g/bad".to_owned()]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_handlers_error_may_call_the_node_when_it_is_dropped() -> Result<()> {
    #[derive(Debug)]
    struct Calls(Node);
    impl std::error::Error for Calls {}
    impl std::fmt::Display for Calls {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("it holds the node")
        }
    }
    impl Drop for Calls {
        fn drop(&mut self) {
            self.0.status();
        }
    }
    impl Reconciler for Calls {
        async fn apply(&self, _: &str, _: &Entry) -> Result<(), BoxError> {
            Err(Box::new(Self(self.0.clone())))
        }

        async fn remove(&self, _: &str) -> Result<(), BoxError> {
            Ok(())
        }
    }
    let node = Node::builder(Paused::new(1).store()).start().await?;
    node.reconcile("", Calls(node.clone()))?;
    node.commit(put("k", "")).await?;
    sleep(SECOND).await;
    assert!(node.status().failing[0].attempts > 1);
    node.commit(Commit::new().delete("k")).await?;
    node.reconciled().await?;
    assert!(failing(&node).is_empty());
    Ok(())
}
