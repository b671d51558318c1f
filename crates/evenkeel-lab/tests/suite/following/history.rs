//! The store moves on, forgets or goes back while a node is not looking.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Stale, UnknownVersion};
use evenkeel::{Commit, Freshness, Node, Store};
use evenkeel_lab::{Database, Kind, Paused, eventually, on_stores};

use super::by_hints_alone;
use crate::faulty::Faulty;
use crate::support::{converges, fails, fill, keys, on_demand, open, put, reaches, reports, sized, subscribed, text};

on_stores! { all:
    async fn a_change_during_a_reload_arrives_though_all_is_quiet_after_it(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let before = store.commit(put("a", "before").put("gone", "")).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        let node = by_hints_alone(&faulty).start().await?;
        subscribed(&node).await?;
        faults.is_cut_off.store(true, SeqCst);
        store.commit(Commit::new().delete("gone")).await?;
        store.prune(Duration::ZERO).await?;
        faults.after_scanning.close();
        faults.is_cut_off.store(false, SeqCst);

        eventually("the reload", async || faults.after_scanning.holds_a_call()).await?;
        store.commit(put("a", "during")).await?;
        assert_eq!(node.read(Freshness::Any).await?.version(), before, "the old view serves meanwhile");
        faults.after_scanning.open();
        converges(&node, &store).await?;
        assert_eq!(node.status().resyncs, 1);
        Ok(())
    }

    async fn catching_up_costs_the_keys_that_changed_and_not_the_changes(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fill(&store, "e/", sized(3000, 500_000)).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        let node = Node::builder(faulty).start().await?;
        let loaded = node.status().values_fetched;
        faults.is_cut_off.store(true, SeqCst);
        for n in 0..sized(150, 10_000) {
            store.commit(put(format!("e/{:06}", n % 3 * 1000), n.to_string())).await?;
        }
        faults.is_cut_off.store(false, SeqCst);
        converges(&node, &store).await?;
        assert_eq!((node.status().values_fetched - loaded, node.status().resyncs), (3, 0));
        Ok(())
    }

    async fn a_node_that_cannot_pull_its_own_commit_refuses_to_read_without_it(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let (faults, faulty) = Faulty::wrap(&store);
        let node = on_demand(&faulty).start().await?;
        faults.refuses_pulls.store(true, SeqCst);
        let version = node.commit(put("a", "1")).await?;
        fails(node.snapshot(), Stale, "refused");
        fails(node.read(Freshness::MaxAge(Duration::from_secs(3600))).await, Stale, "refused");
        faults.refuses_pulls.store(false, SeqCst);
        reaches(&node, version).await
    }
}

on_stores! { real:
    async fn a_restore_is_noticed_though_its_revisions_are_used_again(kind: Kind) -> Result<()> {
        let database = Database::restorable(kind).await?;
        let store = Store::open(&database.url()).await?;
        let kept = store.commit(put("a", "kept").put("b", "kept")).await?;
        let backup = database.backup().await?;
        let (faults, faulty) = Faulty::wrap(&Store::open(&database.url()).await?);
        let node = Node::builder(faulty).start().await?;
        let lost = node.commit(put("a", "lost").put("lost", "").delete("b")).await?;

        faults.is_cut_off.store(true, SeqCst);
        database.restore(&backup).await?;
        eventually("the restored store", async || store.head().await.is_ok_and(|head| head == kept)).await?;
        assert_eq!(store.commit(put("c", "new")).await?.revision(), lost.revision());
        store.commit(put("d", "new")).await?;
        faults.is_cut_off.store(false, SeqCst);

        converges(&node, &store).await?;
        let snapshot = node.read(Freshness::AtLeast(kept)).await?;
        assert_eq!((keys(snapshot.list("")), text(snapshot.get("a"))), (vec!["a", "b", "c", "d"], Some("kept")));
        fails(node.read(Freshness::AtLeast(lost)).await, UnknownVersion, "restore");
        assert_eq!(node.status().resyncs, 1);
        Ok(())
    }

    async fn a_namespace_that_is_gone_is_neither_made_again_nor_replaced(kind: Kind) -> Result<()> {
        let database = Database::restorable(kind).await?;
        Store::builder(&database.url()).namespace("other").open().await?;
        let without = database.backup().await?;
        let store = Store::open(&database.url()).await?;
        let node = Node::builder(store.clone()).lease(Duration::from_secs(2)).start().await?;
        let version = node.commit(put("a", "1")).await?;
        let with = database.backup().await?;

        database.restore(&without).await?;
        reports(&node, Incompatible, "namespace is gone").await?;
        fails(store.commit(put("a", "2")).await, Incompatible, "namespace is gone");
        eventually("the lease to end", async || node.snapshot().is_err()).await?;
        fails(node.snapshot(), Stale, "namespace is gone");

        let namesake = Store::open(&database.url()).await?;
        assert_eq!(namesake.commit(put("b", "1")).await?.revision(), 1);
        fails(node.read(Freshness::Latest).await, Incompatible, "namespace is gone");
        assert_eq!(keys(node.read(Freshness::Any).await?.list("")), ["a"]);

        database.restore(&with).await?;
        reaches(&node, version).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_pull_that_cannot_finish_in_a_minute_gives_way_to_a_reload() -> Result<()> {
    let paused = Paused::new(1);
    let (faults, faulty) = Faulty::wrap_on(&paused.store(), Some(paused.host.clone()));
    let node = Node::builder(faulty).start().await?;
    faults.outlasts_pulls.store(true, SeqCst);
    let version = paused.store().commit(put("a", "1")).await?;
    tokio::time::sleep(Duration::from_secs(100)).await;
    assert_eq!(node.status().resyncs, 0, "shorter time-outs come first");
    tokio::time::sleep(Duration::from_secs(100)).await;
    assert_eq!((node.status().resyncs, node.read(Freshness::Any).await?.version()), (1, version));
    Ok(())
}
