//! Hints make a node quick, and it is right without them.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use evenkeel::lab::{self, Signal};
use evenkeel::{Commit, Freshness, HintState, Node, Store};
use evenkeel_lab::bench::storm::Storm;
use evenkeel_lab::{Database, Kind, Sql, eventually, on_stores};

use super::by_hints_alone;
use crate::faulty::Faulty;
use crate::support::{converges, fill, has_hints, open, put, reaches, reopen, sized, subscribed};

on_stores! { all:
    async fn a_storm_of_changes_makes_few_hints_and_no_reload(kind: Kind) -> Result<()> {
        let database = Database::shared(kind).await?;
        let outcome = sized(Storm::QUICK, Storm::FULL).run(&database).await?;
        // A busy machine stretches the storm, and the buckets go on filling meanwhile.
        outcome.check(sized(outcome.elapsed, Storm::FULL.duration))
    }

    async fn a_bulk_load_is_fetched_once_and_its_last_commit_gets_a_hint(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        fill(&store, "old/", 50).await?;
        let node = by_hints_alone(&reopen(&database, &store).await?).start().await?;
        subscribed(&node).await?;
        let added = sized(100, 500);
        for n in 0..added {
            store.commit(put(format!("new/{n}"), "")).await?;
        }
        converges(&node, &store).await?;
        assert_eq!((node.status().values_fetched, node.status().resyncs), (50 + added, 0));
        Ok(())
    }

    async fn every_kind_of_change_arrives(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = by_hints_alone(&reopen(&database, &store).await?).start().await?;
        subscribed(&node).await?;
        let new = Commit::new;
        for commit in [
            put("g/a", "created").put("g/b", "created"),
            put("g/a", "updated"),
            new().delete("g/a"),
            new().delete_prefix("g/"),
            new().touch("t/1"),
            new().touch_prefix("t/"),
        ] {
            store.commit(commit).await?;
            converges(&node, &store).await?;
        }
        Ok(())
    }

    async fn with_every_hint_lost_the_next_poll_brings_the_change(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        faults.loses_hints.store(true, SeqCst);
        let node = Node::builder(faulty).start().await?;
        subscribed(&node).await?;
        for n in 0..2 {
            let version = store.commit(put("a", [n])).await?;
            // One pull may have been under way already.
            let enough = node.status().pulls + 2;
            let shows_it = |status: &evenkeel::Status| status.version == version || status.pulls >= enough;
            assert_eq!(eventually("a poll", async || Some(node.status()).filter(shows_it)).await?.version, version);
        }
        assert_eq!(node.status().hints_heard, 0);
        Ok(())
    }

    async fn a_change_between_the_load_and_the_subscription_arrives(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        faults.before_subscribing.close();
        let node = by_hints_alone(&faulty).start().await?;
        let version = store.commit(put("a", "1")).await?;
        assert!(!has_hints(&store) || node.status().version != version);
        faults.before_subscribing.open();
        reaches(&node, version).await
    }
}

on_stores! { [memory, sqlite, postgres, etcd, zookeeper, slow_pd]:
    async fn a_subscription_that_ends_cleanly_is_replaced_though_reconnects_fail(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        let node = by_hints_alone(&faulty).start().await?;
        subscribed(&node).await?;
        for _ in 0..2 {
            faults.before_subscribing.close();
            faults.end_subscriptions();
            eventually("a reconnect", async || faults.before_subscribing.holds_a_call()).await?;
            assert!(matches!(node.status().hints, HintState::Broken(_)));
            faults.is_cut_off.store(true, SeqCst);
            faults.before_subscribing.open();
            eventually("the reconnect to fail", async || !faults.before_subscribing.holds_a_call()).await?;
            let missed = store.commit(put("a", "missed")).await?;
            faults.is_cut_off.store(false, SeqCst);

            subscribed(&node).await?;
            reaches(&node, missed).await?;
            reaches(&node, store.commit(put("a", "hinted")).await?).await?;
            assert_eq!(faults.subscriptions(), 1);
        }
        node.shutdown().await;
        eventually("the subscription to close", async || faults.subscriptions() == 0).await
    }
}

on_stores! { [memory, postgres, etcd, zookeeper, slow_pd]:
    async fn a_malformed_hint_costs_one_pull_at_most(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let node = by_hints_alone(&store).start().await?;
        subscribed(&node).await?;
        node.read(Freshness::Latest).await?;
        let (backend, pulls) = (lab::backend(&store), node.status().pulls);
        let odd = [i64::MAX, i64::MIN, 1000].map(|revision| Signal::Hint { sender: 7, revision });
        let mut sent = 0;
        for signal in odd.into_iter().chain([Signal::Vague]) {
            backend.signals().expect("these stores have signals").send(signal).await?;
            sent += 1;
        }
        if kind == Kind::Postgres {
            let mut sql = database.sql().await?;
            for text in ["hint", "hint 1 99999999999999999999", "{\"format\": 2}", "probe"] {
                sql.execute(&format!("NOTIFY evenkeel_{:016x}, '{text}'", backend.namespace())).await?;
                sent += 1;
            }
        }
        eventually("the hints", async || node.status().hints_heard == sent).await?;
        reaches(&node, store.commit(put("a", "1")).await?).await?;
        let status = node.status();
        assert!(status.pulls - pulls <= sent + 1, "{status:?}");
        assert_eq!((status.hints.as_str(), status.resyncs), ("working", 0));
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn behind_a_transaction_pooler_a_node_polls_and_says_so() -> Result<()> {
    let database = Database::shared(Kind::Postgres).await?;
    let pooler = database.pgbouncer().await?;
    let (pooled, direct) = (Store::open(&pooler.url()).await?, Store::open(&database.url()).await?);
    let node = Node::builder(pooled.clone()).start().await?;
    eventually(
        "the status to name the pooler",
        async || matches!(node.status().hints, HintState::Broken(why) if why.to_string().contains("pooler")),
    )
    .await?;
    reaches(&node, direct.commit(put("a", "direct")).await?).await?;
    futures_util::future::try_join_all((0..20).map(|n| node.commit(put(format!("b/{n}"), "pooled")))).await?;
    pooled.prune(std::time::Duration::ZERO).await?;
    // The pooler lends out the session that was used last, where a statement of ours would trouble its next client.
    let mut next_client = Sql::connect(&pooler.url()).await?;
    assert_eq!(next_client.number("SELECT count(*) FROM pg_prepared_statements").await?, 0);
    converges(&node, &pooled).await
}
