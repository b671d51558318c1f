//! What a read from memory costs, beside the cheapest lookup that there is.

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::Node;
use tokio::sync::oneshot;
use tokio::time::{MissedTickBehavior, interval};

use super::catalog::{ENTRIES, change, key, seed, shuffled_keys, value};
use super::cluster::{check_equal, open};
use super::report::{Limit, Report};
use super::timing::{Lookups, alternate};
use crate::Database;

const BETWEEN_COMMITS: Duration = Duration::from_millis(10);

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let store = open(database, "read").await?;
    let keys = shuffled_keys(ENTRIES);
    seed(&store, &keys).await?;
    let node = Node::builder(store.clone()).start().await?;
    // Filled in the order of the keys, as the node was, so that neither is laid out in the order of the reads.
    let map: foldhash::HashMap<_, _> = (0..ENTRIES).map(|number| (key(number), value(0))).collect();
    let (rounds, passes) = report.sized((15, 8), (61, 200));

    report.table(format!("Read of one of {ENTRIES} keys, ns"), &["HashMap", "evenkeel"]);
    for (is_busy, state) in [(false, "idle"), (true, "commits arriving")] {
        let (stop, stopped) = oneshot::channel();
        let writer = is_busy.then(|| tokio::spawn(keep_committing(node.clone(), stopped)));
        for threads in [1, 2] {
            let lookups = Lookups { threads, passes, keys: &keys };
            let [plain, ours] = alternate(rounds, async |contender| match contender {
                0 => lookups.time(|key| map.get(key).map(Vec::len)),
                _ => lookups.time(|key| node.snapshot().ok()?.get(key).map(|entry| entry.value().len())),
            })
            .await?;
            let case = format!("{threads} reading, {state}");
            report.row(&case, &[plain, ours]);
            report.target(format!("evenkeel / HashMap, {case}"), ours / plain, Limit::AtMost(2.0));
        }
        if let Some(writer) = writer {
            let _ = stop.send(());
            ensure!(writer.await?? > 1, "no commits arrived while the reads were timed");
        }
    }
    check_equal(&[node], &store).await
}

/// Commits on the node itself, so that each one swaps in a new snapshot at once. Returns how many there were.
async fn keep_committing(node: Node, mut stopped: oneshot::Receiver<()>) -> Result<usize> {
    let mut ticks = interval(BETWEEN_COMMITS);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut commits, mut random) = (0, fastrand::Rng::with_seed(2));
    loop {
        tokio::select! {
            _ = &mut stopped => return Ok(commits),
            _ = ticks.tick() => commits += 1,
        }
        node.commit(change(&key(random.usize(..ENTRIES)), commits)).await?;
    }
}
