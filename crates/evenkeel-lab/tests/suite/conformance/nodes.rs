//! Pulls, pruning and freshness, as a node's readers see them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use evenkeel::ErrorKind::{Invalid, Stale};
use evenkeel::{Commit, Error, Freshness, Node, Store};
use evenkeel_lab::{Kind, eventually, on_stores};
use futures_util::future::try_join_all;
use serde::{Deserialize, Deserializer};

use crate::faulty::Faulty;
use crate::support::{converges, entries, fails, keys, on_demand, open, put, reopen, text};

on_stores! { always:
    async fn a_partial_mirror_fetches_only_its_own_prefixes(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        store.commit(put("a/1", "1").put("b/1", "1").put("c/1", "1")).await?;
        let partial = on_demand(&store).mirror("c/").mirror("a/").mirror("a/1").start().await?;
        let empty = on_demand(&store).no_mirror().start().await?;
        let version = store.commit(put("a/2", "2").put("b/2", "2").put("a", "2").delete("c/1")).await?;

        let snapshot = partial.read(Freshness::Latest).await?;
        assert_eq!((snapshot.version(), keys(snapshot.list(""))), (version, vec!["a/1", "a/2"]));
        fails(snapshot.json::<u8>("b/1"), Invalid, "does not mirror");
        fails(snapshot.page("", None, 10), Invalid, "does not mirror");
        assert_eq!(empty.read(Freshness::Latest).await?.version(), version);
        assert_eq!((partial.status().values_fetched, empty.status().values_fetched), (3, 0));
        partial.commit(Commit::new().delete_prefix("")).await?;
        assert_eq!((partial.status().entries, snapshot.list("").count()), (0, 2), "a snapshot never changes");
        Ok(())
    }

    async fn a_pull_fetches_only_the_newest_state_of_each_key(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        store.commit(put("still", "").put("g/old", "").put("back", "")).await?;
        let node = on_demand(&store).start().await?;
        for n in 0..10 {
            store.commit(put("hot", [n]).put(format!("g/{n}"), "").put("brief", "").delete("back")).await?;
        }
        store.commit(Commit::new().delete("brief").delete_prefix("g/").touch("still")).await?;
        store.commit(put("back", "again").put("g/3", "again")).await?;
        assert_eq!(keys(node.read(Freshness::Latest).await?.list("")), ["back", "g/3", "hot", "still"]);
        assert_eq!((node.status().values_fetched, node.status().resyncs), (3 + 3, 0));
        converges(&node, &store).await
    }

    async fn only_a_node_behind_the_pruned_history_reloads(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let pruned = store.commit(put("kept", "7").put("gone", "").put("g/gone", "")).await?;
        let behind = on_demand(&store).start().await?;
        let before = behind.snapshot()?;
        let head = store.commit(put("new", "").delete("gone").delete_prefix("g/")).await?;
        let current = on_demand(&store).start().await?;
        store.prune(Duration::ZERO).await?;
        assert_eq!(store.head().await?, head);
        let head = store.commit(put("newer", "")).await?;

        for (node, resyncs) in [(&behind, 1), (&current, 0)] {
            // A pull that the node has not finished in time goes on, so the reader only has to ask again.
            let snapshot = eventually("a pull", async || node.read(Freshness::Latest).await.ok()).await?;
            assert_eq!(keys(snapshot.list("")), ["kept", "new", "newer"]);
            assert_eq!(node.status().resyncs, resyncs);
        }
        assert!(std::ptr::eq(before.json::<u8>("kept")?.unwrap(), behind.snapshot()?.json("kept")?.unwrap()));
        let newest = store.commit(put("newest", "")).await?;
        assert_ne!(head, newest);
        assert_eq!(current.read(Freshness::AtLeast(pruned)).await?.version(), newest, "pruned means latest");
        Ok(())
    }

    async fn a_node_prunes_by_itself(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let since = store.commit(put("a", "")).await?;
        store.commit(put("b", "")).await?;
        let _node = Node::builder(store.clone()).retention(Duration::from_millis(1)).start().await?;
        eventually("the version to be pruned", async || {
            let outcome = store.commit(Commit::new().touch("b").if_unchanged("a", since)).await;
            outcome.is_err_and(|error| error.kind() == evenkeel::ErrorKind::Conflict)
        })
        .await
    }

    async fn each_kind_of_freshness_pulls_only_when_it_must(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        let old = store.commit(put("a", "old")).await?;
        let (link, linked) = Faulty::wrap(&store);
        let node = on_demand(&linked).start().await?;
        let read = async |freshness| anyhow::Ok(node.read(freshness).await?.version());
        let new = store.commit(put("a", "new")).await?;
        let hour = Freshness::MaxAge(Duration::from_secs(3600));
        for freshness in [Freshness::Default, Freshness::Any, Freshness::AtLeast(old), hour] {
            assert_eq!(read(freshness).await?, old, "{freshness:?}");
        }
        assert_eq!(read(Freshness::AtLeast(new)).await?, new);
        for freshness in [Freshness::Latest, Freshness::MaxAge(Duration::ZERO)] {
            let version = store.commit(put("a", "newer")).await?;
            assert_eq!(read(freshness).await?, version, "{freshness:?}");
        }

        let skipped = store.commit(put("a", "skipped")).await?;
        let own = node.commit(put("a", "own")).await?;
        assert_eq!(text(node.snapshot()?.get("a")), Some("own"));
        assert_eq!(read(Freshness::AtLeast(skipped)).await?, own);
        store.commit(put("a", "unseen")).await?;
        assert_eq!(read(Freshness::AtLeast(skipped)).await?, own, "a checked version is remembered");

        let pulls = node.status().pulls;
        link.before_pulling.close();
        let mut readers: Vec<_> = (0..200).map(|_| Box::pin(node.read(Freshness::Latest))).collect();
        for reader in &mut readers {
            assert!(futures_util::poll!(reader).is_pending());
        }
        link.before_pulling.open();
        try_join_all(readers).await?;
        assert!(node.status().pulls - pulls <= 2, "readers that wait together share pulls");

        node.shutdown().await;
        fails(node.snapshot(), Stale, "shut down");
        for freshness in [Freshness::Default, Freshness::Latest, Freshness::AtLeast(own), hour] {
            fails(node.read(freshness).await, Stale, "shut down");
        }
        assert_eq!(text(node.read(Freshness::Any).await?.get("a")), Some("unseen"));
        Ok(())
    }

    async fn rival_transactions_lose_no_update_and_no_snapshot_shows_half_of_one(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        let rivals = (0..3).map(|_| async {
            let node = Node::builder(reopen(&database, &store).await?).start().await?;
            for _ in 0..8 {
                node.transact("ids/", |snapshot| {
                    let count = snapshot.list("ids/taken/").count();
                    assert_eq!(snapshot.json::<usize>("ids/count")?.copied().unwrap_or(0), count);
                    put(format!("ids/taken/{count}"), "").put_json("ids/count", &(count + 1))
                })
                .await?;
            }
            anyhow::Ok(node)
        });
        let nodes = try_join_all(rivals).await?;
        let head = store.head().await?;
        assert_eq!((entries(&store, "ids/taken/").await?.len(), head.revision()), (24, 24));
        assert_eq!(nodes[0].transact("ids/", |_| Ok::<_, Error>(Commit::new())).await?, head);
        let own_condition = nodes[0].transact("ids/", |_| Ok(put("ids/count", "0").if_absent("ids/count"))).await;
        fails(own_condition, evenkeel::ErrorKind::Conflict, "already exists");
        Ok(())
    }
}

#[tokio::test]
async fn json_is_decoded_once_per_change() -> Result<()> {
    static DECODES: AtomicUsize = AtomicUsize::new(0);
    #[derive(Debug, PartialEq)]
    struct Counted(u32);
    impl<'de> Deserialize<'de> for Counted {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            DECODES.fetch_add(1, Ordering::Relaxed);
            u32::deserialize(deserializer).map(Self)
        }
    }

    let node = Node::builder(Store::open("memory:").await?).start().await?;
    for value in 1..=2 {
        node.commit(Commit::new().put_json("good", &value)?.put("bad", "{")).await?;
        for _ in 0..3 {
            node.commit(put("other", "").touch("good")).await?;
            let snapshot = node.snapshot()?;
            assert_eq!(snapshot.json("good")?, Some(&Counted(value)));
            assert_eq!(snapshot.json("good")?, Some(&u64::from(value)));
            assert_eq!(snapshot.json::<Counted>("missing")?, None);
            fails(snapshot.json::<Counted>("bad"), Invalid, "\"bad\"");
        }
        assert_eq!(DECODES.swap(0, Ordering::Relaxed), 2);
    }
    Ok(())
}
