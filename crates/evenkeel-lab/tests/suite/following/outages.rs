//! The network fails between a node and its store.

use std::time::{Duration, Instant};

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Stale, Unavailable};
use evenkeel::{Freshness, Node, Store, Version};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Database, Kind, Proxy, eventually, on_stores};
use futures_util::future::try_join_all;

use crate::logs;
use crate::support::{converges, fails, has_hints, is_full_size, open, put, reaches, sized, subscribed};

on_stores! { network:
    async fn a_node_rides_out_two_outages_that_refuse_connections(kind: Kind) -> Result<()> {
        two_outages(kind, Proxy::refuse).await
    }

    async fn a_node_rides_out_two_outages_that_leave_connections_half_open(kind: Kind) -> Result<()> {
        two_outages(kind, Proxy::swallow).await
    }

    async fn connections_that_die_silently_are_replaced(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let node = Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).start().await?;
        subscribed(&node).await?;
        // As when a firewall forgets its connections: new ones work at once, and the old ones never say a word.
        proxy.swallow();
        proxy.pass();
        reaches(&node, store.commit(put("a", "1")).await?).await?;
        let heard = node.status().hints_heard;
        eventually("a hint", async || -> Result<bool> {
            reaches(&node, store.commit(put("a", "2")).await?).await?;
            Ok(!has_hints(&store) || node.status().hints_heard > heard)
        })
        .await
    }

    async fn a_node_outlives_a_restart_and_a_crash_of_its_store(kind: Kind) -> Result<()> {
        let database = Database::private(kind).await?;
        let store = Store::open(&database.url()).await?;
        let node = Node::builder(Store::open(&database.url()).await?).start().await?;
        for crashes in [false, true] {
            if crashes {
                database.kill().await?;
            }
            database.restart().await?;
            eventually("the store", async || store.head().await.ok()).await?;
            reaches(&node, store.commit(put("a", "1")).await?).await?;
            subscribed(&node).await?;
        }
        Ok(())
    }

    async fn an_address_that_hangs_is_passed_over_and_each_fault_is_named(kind: Kind) -> Result<()> {
        let database = match kind {
            Kind::Pd => Database::shared(kind).await?,
            _ => Database::builder(kind).auth().start().await?,
        };
        let (hanging, refusing) = (Proxy::start(database.address()).await?, Proxy::start(database.address()).await?);
        hanging.swallow();
        refusing.refuse();
        let url = database.url_via(&[hanging.address(), refusing.address(), database.address()]);
        let (all_down, wrong_password) = (database.url_via(&[hanging.address()]), url.replace(PASSWORD, "not-it"));
        // On ZooKeeper, any account may create, and is then the only one to be let in.
        Store::open(&database.url()).await?;
        let (store, all_down, wrong_password) =
            tokio::join!(Store::open(&url), Store::open(&all_down), Store::open(&wrong_password));
        fails(all_down, Unavailable, &format!("{}: no answer", hanging.address()));
        if kind != Kind::Pd {
            assert!(!fails(wrong_password, Incompatible, "password").to_string().contains("not-it"));
        }

        let tried = hanging.accepted().len();
        let node = Node::builder(store?).start().await?;
        subscribed(&node).await?;
        node.commit(put("a", "1")).await?;
        assert_eq!(hanging.accepted().len(), tried, "the address that worked is tried first");
        Ok(())
    }

    async fn nodes_cut_off_together_come_back_spread_out_and_reload_nothing(kind: Kind) -> Result<()> {
        let database = Database::private(kind).await?;
        let (store, proxy) = (Store::open(&database.url()).await?, Proxy::start(database.address()).await?);
        store.commit(put("a", "1").put("b", "1")).await?;
        let mut nodes = Vec::new();
        for _ in 0..sized(15, 100) {
            nodes.push(Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).start().await?);
        }
        try_join_all(nodes.iter().map(subscribed)).await?;

        let before = proxy.accepted().len();
        proxy.cut();
        eventually("the nodes to reconnect", async || proxy.accepted().len() >= before + nodes.len()).await?;
        let version = store.commit(put("a", "2")).await?;
        for node in &nodes {
            reaches(node, version).await?;
            subscribed(node).await?;
            assert_eq!((node.status().values_fetched, node.status().resyncs), (3, 0));
        }
        let arrivals = &proxy.accepted()[before..];
        let crowd = sized(arrivals.len(), arrivals.len() / 3);
        let tightest = arrivals.windows(crowd).map(|crowd| crowd[crowd.len() - 1] - crowd[0]).min();
        assert!(tightest > Some(Duration::from_millis(25)), "{crowd} connections came within {tightest:?}");
        Ok(())
    }

    async fn a_node_that_goes_idle_keeps_three_connections_at_most(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let proxy = Proxy::start(database.address()).await?;
        let node = Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).start().await?;
        subscribed(&node).await?;
        try_join_all((0..30).map(|n| node.commit(put(format!("k/{n}"), "")))).await?;
        eventually("the spare connections to close", async || proxy.open_connections() <= 3).await
    }
}

async fn two_outages(kind: Kind, begin: fn(&Proxy)) -> Result<()> {
    let (database, store) = open(kind).await?;
    let proxy = Proxy::start(database.address()).await?;
    let start = async |name| {
        let builder = Node::builder(Store::open(&database.url_via(&[proxy.address()])).await?).name(name);
        let node = builder.lease(Duration::from_secs(sized(4, 15))).start().await?;
        subscribed(&node).await?;
        anyhow::Ok(node)
    };
    let node = start("stayer").await?;
    for prunes in [false, true] {
        let leaver = start("leaver").await?;
        let before = store.commit(put("a", "before")).await?;
        reaches(&node, before).await?;
        logs::take();

        begin(&proxy);
        let began = Instant::now();
        let missed = store.commit(put("a", "missed")).await?;
        if prunes {
            store.prune(Duration::ZERO).await?;
        }
        goes_stale_and_keeps(&node, before).await?;
        let leaving = Instant::now();
        tokio::time::timeout(PATIENCE, leaver.shutdown()).await?;
        assert_quick("the shutdown", leaving, Duration::from_secs(2));
        if is_full_size() {
            tokio::time::sleep(Duration::from_secs(30).saturating_sub(began.elapsed())).await;
        }

        proxy.pass();
        let ended = Instant::now();
        reaches(&node, missed).await?;
        subscribed(&node).await?;
        assert_quick("the recovery", ended, Duration::from_secs(5));
        hears_one_hint_for_a_commit(&node, &store).await?;
        assert_eq!(node.status().resyncs, u64::from(prunes));
        let lines: Vec<_> = logs::take().into_iter().filter(|line| !line.contains("leaver")).collect();
        assert!(!lines.concat().contains(PASSWORD), "{lines:#?}");
        let turns = ["stale; refusing", "fresh again"].map(|turn| lines.iter().filter(|it| it.contains(turn)).count());
        assert!(turns[0] <= 1 && turns[1] <= 1 && (1..=5).contains(&(lines.len() - turns[0] - turns[1])), "{lines:#?}");
    }
    converges(&node, &store).await
}

async fn goes_stale_and_keeps(node: &Node, version: Version) -> Result<()> {
    eventually("the node to notice", async || {
        let status = node.status();
        !status.is_fresh && status.error.is_some() && status.hints.as_str() != "working"
    })
    .await?;
    fails(node.snapshot(), Stale, "store");
    fails(node.read(Freshness::Default).await, Stale, "store");
    assert_eq!(node.read(Freshness::Any).await?.version(), version);
    Ok(())
}

/// A subscription left over from before the outage would hear it twice.
async fn hears_one_hint_for_a_commit(node: &Node, store: &Store) -> Result<()> {
    let expected = node.status().hints_heard + u64::from(has_hints(store));
    reaches(node, store.commit(put("a", "hinted")).await?).await?;
    eventually("the hint", async || node.status().hints_heard == expected).await
}

fn assert_quick(what: &str, since: Instant, limit: Duration) {
    let took = since.elapsed();
    println!("{what} took {took:.2?}");
    assert!(!is_full_size() || took < limit, "{what} took {took:?}, and the limit is {limit:?}");
}
