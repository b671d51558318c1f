//! What a cache hit costs, and whether a cache stays within its capacity.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use anyhow::{Result, ensure};
use evenkeel::{Cache, Error, Node, Store};
use foldhash::fast::RandomState;

use super::catalog::{ENTRIES, key, shuffled_keys, value};
use super::child::{self, resident_mebibytes};
use super::cluster::open;
use super::report::{Limit, Report};
use super::timing::{Lookups, alternate};
use crate::Database;

/// Room to spare, so that no contender evicts while hits are timed.
const CAPACITY: usize = 4 * ENTRIES;

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let capacity = report.sized(10_000, 100_000);
    let [filled, passed] = child::ask(&["churn", &capacity.to_string()]).await?;
    report.table(format!("Resident memory of a cache of {capacity} values"), &["MiB"]);
    report.row("after 2 times as many keys", &[filled]);
    report.row("after 10 times as many keys", &[passed]);
    report.target("memory after 10 / after 2", passed / filled, Limit::AtMost(1.2));

    let ours = build(open(database, "cache").await?, CAPACITY).await?;
    let moka = moka::sync::Cache::builder().max_capacity(CAPACITY as u64).build_with_hasher(RandomState::default());
    let quick = quick_cache::sync::Cache::<String, Arc<Vec<u8>>, _, _>::with(
        CAPACITY,
        CAPACITY as u64,
        quick_cache::UnitWeighter,
        RandomState::default(),
        quick_cache::sync::DefaultLifecycle::default(),
    );
    // One at a time, so that each contender's allocations lie together.
    for key in (0..ENTRIES).map(key) {
        ours.get(&key).await?;
    }
    (0..ENTRIES).for_each(|number| moka.insert(key(number), Arc::new(value(0))));
    (0..ENTRIES).for_each(|number| quick.insert(key(number), Arc::new(value(0))));
    moka.run_pending_tasks();

    let keys = shuffled_keys(ENTRIES);
    let (rounds, passes) = report.sized((9, 10), (41, 100));
    report.table(format!("Hit on one of {ENTRIES} keys, ns"), &["moka", "quick_cache", "evenkeel"]);
    for threads in [1, 2] {
        let lookups = Lookups { threads, passes, keys: &keys };
        let times @ [in_moka, in_quick, in_ours] = alternate(rounds, async |contender| match contender {
            0 => lookups.time(|key| Some(moka.get(key)?.len())),
            1 => lookups.time(|key| Some(quick.get(key)?.len())),
            _ => lookups.time(|key| Some(at_once(pin!(ours.get(key)))?.ok()??.len())),
        })
        .await?;
        report.row(format!("{threads} reading"), &times);
        report.target(format!("moka / evenkeel, {threads} reading"), in_moka / in_ours, Limit::AtLeast(3.0));
        report.target(format!("evenkeel / quick_cache, {threads} reading"), in_ours / in_quick, Limit::AtMost(1.5));
    }
    ensure!(ours.stats().loads == ENTRIES as u64, "some of the timed reads were not hits");
    Ok(())
}

/// Polls a future where it lies, as `.await` does. `now_or_never` copies it first, at half the cost of a whole hit.
#[inline(always)]
fn at_once<F: Future>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// The memory that a cache has added after twice its capacity in distinct keys, and after ten times.
pub async fn churn(capacity: usize) -> Result<[f64; 2]> {
    let cache = build(Store::open("memory:").await?, capacity).await?;
    let empty = resident_mebibytes()?;
    let mut added = [0.0; 2];
    for (added, numbers) in added.iter_mut().zip([0..2 * capacity, 2 * capacity..10 * capacity]) {
        for number in numbers {
            cache.get(&key(number)).await?;
        }
        *added = resident_mebibytes()? - empty;
    }
    let stats = cache.stats();
    ensure!(stats.loads == 10 * capacity as u64, "not every key was loaded: {stats:?}");
    ensure!((capacity / 2..=capacity).contains(&stats.entries), "a cache of {capacity} ended with {stats:?}");
    Ok(added)
}

async fn build(store: Store, capacity: usize) -> Result<Cache<String, Vec<u8>>> {
    let node = Node::builder(store).no_mirror().start().await?;
    Ok(node.cache().capacity(capacity).build(|key: String, depends_on| async move {
        depends_on.key(key);
        Ok::<_, Error>(Some(value(0)))
    }))
}
