//! Loaders that take batches, read the mirror, or go wrong.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Commit, Dependencies, Error, ErrorKind, Freshness, Node, Store};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::paused_node;
use crate::support::{fails, put, text};

#[tokio::test(start_paused = true)]
async fn a_loader_that_fails_hangs_or_panics_harms_only_its_own_key_and_is_asked_again() -> Result<()> {
    let (_, node) = paused_node().await?;
    let cache = node.cache().name("tables").load_timeout(Duration::from_secs(5)).build(|key: &'static str, _| {
        assert_ne!(key, "panics at once");
        async move {
            match key {
                "fails" => Err(std::io::Error::other("no\nroute")),
                "hangs" => std::future::pending().await,
                "panics" => panic!("a bug"),
                _ => Ok(Some(key)),
            }
        }
    });
    for round in 1..=2 {
        let began = Instant::now();
        let (hung, others) = tokio::join!(cache.get(&"hangs"), async {
            let error = fails(cache.get(&"fails").await, ErrorKind::Unavailable, "failed: no route");
            assert!(error.source().is_some_and(|source| source.is::<std::io::Error>()));
            fails(cache.get(&"panics").await, ErrorKind::Unavailable, "panicked: a bug");
            fails(cache.get(&"panics at once").await, ErrorKind::Unavailable, "panicked");
            cache.get(&"works").await.map(|value| (value, began.elapsed()))
        });
        assert_eq!(others?, (Some(Arc::new("works")), Duration::ZERO));
        fails(hung, ErrorKind::Timeout, "tables");
        assert_eq!((cache.stats().loads, cache.stats().entries), (4 * round + 1, 1));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_batch_loader_gets_each_miss_once_and_what_it_leaves_out_is_absent() -> Result<()> {
    let (_, node) = paused_node().await?;
    let sizes = Arc::new(Mutex::new(Vec::new()));
    let cache = node.cache().build_batch({
        let sizes = sizes.clone();
        move |batch: Vec<(u32, Dependencies)>| {
            sizes.lock().push(batch.len());
            let evens = batch.into_iter().rev().filter(|(key, _)| key % 2 == 0).map(|(key, _)| (key, key * 10));
            async { Ok::<_, Error>(evens) }
        }
    });
    let values = cache.read_many([2, 1, 2, 4], Freshness::Default).await?;
    assert_eq!(values, [Some(20), None, Some(20), Some(40)].map(|value| value.map(Arc::new)));
    cache.read_many(0..1503, Freshness::Default).await?;
    assert_eq!(*sizes.lock(), [3, 1000, 500]);
    Ok(())
}

/// On real threads, since the hazard is a load that begins while the node is swapping its snapshot.
#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn a_loader_that_reads_the_mirror_never_caches_an_old_snapshot() -> Result<()> {
    let node = Node::builder(Store::open("memory:").await?).start().await?;
    let mirror = node.clone();
    let cache = node.cache().build(move |(), depends_on| {
        let value = mirror.snapshot().map(|snapshot| text(snapshot.get("k")).map(str::to_owned));
        depends_on.key("k");
        async { value }
    });
    let mut readers = tokio::task::JoinSet::new();
    for cache in [cache.clone(), cache.clone()] {
        readers.spawn(async move {
            while cache.get(&()).await.is_ok() {
                tokio::task::yield_now().await;
            }
        });
    }
    for number in (0..300).map(|number| number.to_string()) {
        node.commit(put("k", number.clone())).await?;
        assert_eq!(cache.get(&()).await?.as_deref(), Some(&number));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_value_may_call_the_node_when_it_is_evicted_invalidated_or_lost_to_a_resync() -> Result<()> {
    struct Calls(Node, Arc<AtomicUsize>);
    impl Drop for Calls {
        fn drop(&mut self) {
            self.1.fetch_add(usize::from(self.0.status().is_fresh), Ordering::Relaxed);
        }
    }
    let ((store, node), drops) = (paused_node().await?, Arc::new(AtomicUsize::new(0)));
    let (handle, count) = (node.clone(), drops.clone());
    let cache = node.cache().capacity(1).build(move |_: u32, depends_on| {
        depends_on.key("k");
        std::future::ready(Ok::<_, Error>(Some(Calls(handle.clone(), count.clone()))))
    });
    cache.get(&1).await?;
    cache.get(&2).await?;
    node.commit(Commit::new().touch("k")).await?;
    cache.get(&3).await?;
    store.commit(put("other", "")).await?;
    store.prune(Duration::ZERO).await?;
    node.read(Freshness::Latest).await?;
    assert_eq!(drops.load(Ordering::Relaxed), 3);
    Ok(())
}
