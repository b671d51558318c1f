//! What a log of slots costs ZooKeeper or PD: keys and bytes after a long history, a node's start, and idle writes.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel::{Node, Store};
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::catalog::{self, ENTRIES, change, key, shuffled_keys};
use super::cluster::{check_equal, open, start_direct};
use super::report::{Limit, Report};
use super::timing::milliseconds_since;
use crate::{Database, Kind};

const WRITERS: usize = 8;
/// A commit's record is kept this long whatever is pruned, in case the commit is sent again.
const RESEND_MEMORY: Duration = Duration::from_secs(181);

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    ensure!(database.kind().has_slots(), "footprint is for a store with a log: choose zookeeper or pd");
    let (store, commits) = (open(database, "footprint").await?, report.sized(5000, 100_000));
    catalog::seed(&store, &shuffled_keys(ENTRIES)).await?;
    report.table(format!("{ENTRIES} entries"), &["commits", "keys", "KiB"]);
    let (mut sizes, mut made) = (Vec::new(), 0);
    for total in [commits / 10, commits] {
        rewrite(&store, made..total).await?;
        made = total;
        store.prune(Duration::ZERO).await?;
        let pruned = measure(database, report, "pruned", total).await?;
        if report.quick {
            sizes.push(pruned);
            continue;
        }
        sleep(RESEND_MEMORY).await;
        store.prune(Duration::ZERO).await?;
        sizes.push(measure(database, report, "pruned again, 3 minutes later", total).await?);
    }

    let started = Instant::now();
    let node = Node::builder(open(database, "footprint").await?).start().await?;
    let start = milliseconds_since(started);
    check_equal(std::slice::from_ref(&node), &store).await?;
    node.shutdown().await;

    // The log between two checkpoints comes and goes, which alone can double the count.
    let hosts = [Kind::Zookeeper, Kind::Pd];
    report.target_on(&hosts, "keys, 10 times the commits / once", sizes[1].0 / sizes[0].0, Limit::AtMost(2.5));
    report.target_on(&hosts, "bytes, 10 times the commits / once", sizes[1].1 / sizes[0].1, Limit::AtMost(2.5));
    report.target_on(&hosts, "a new node's start, ms", start, Limit::AtMost(2000.0));
    if database.kind() == Kind::Pd {
        let rate = idle_writes(database, &store, report.sized(10, 300)).await?;
        report.target_on(&hosts, "writes a second, with 10 idle nodes", rate, Limit::AtMost(25.0));
    }
    Ok(())
}

async fn rewrite(store: &Store, editions: std::ops::Range<usize>) -> Result<()> {
    let write = async |writer: usize| {
        for edition in editions.clone().skip(writer).step_by(WRITERS) {
            store.commit(change(&key(edition % ENTRIES), edition + 1)).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..WRITERS).map(write)).await.map(drop)
}

async fn measure(database: &Database, report: &mut Report, label: &str, commits: usize) -> Result<(f64, f64)> {
    let (keys, bytes) = database.footprint().await?;
    let (keys, kibibytes) = (keys as f64, bytes as f64 / 1024.0);
    report.row(label, &[commits as f64, keys, kibibytes]);
    Ok((keys, kibibytes))
}

async fn idle_writes(database: &Database, store: &Store, seconds: u64) -> Result<f64> {
    let nodes = start_direct(database, store, 10, true).await?;
    let (before, started) = (database.pd_writes().await?, Instant::now());
    sleep(Duration::from_secs(seconds)).await;
    let rate = (database.pd_writes().await? - before) as f64 / started.elapsed().as_secs_f64();
    check_equal(&nodes, store).await.map(|()| rate)
}
