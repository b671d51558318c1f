//! What hundreds of nodes cost the store.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::bare::has_messages;
use super::meter::Meter;
use super::report::{Limit, Report};
use super::storm::Storm;
use super::timing::median;
use crate::Database;

const FEW: usize = 10;
const MANY: usize = 200;
/// Small, since neither figure depends on it and every node holds a copy.
const ENTRIES: usize = 500;
/// Lets the nodes finish starting, and their buckets fill.
const CALM: Duration = Duration::from_secs(2);

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let (idle, storm) =
        report.sized((Duration::from_secs(5), Storm::lasting(6)), (Duration::from_secs(15), Storm::lasting(30)));
    let columns = ["idle requests/s, median node", "busiest node", "hints", "full reloads"];
    report.table(format!("{idle:?} idle, then {} changes in {:?}", storm.changes, storm.duration), &columns);
    let mut found = [[0.0; 4]; 2];
    for (found, nodes) in found.iter_mut().zip([FEW, MANY]) {
        *found = measure(database, Storm { nodes, entries: ENTRIES, ..storm }, idle).await?;
        report.row(format!("{nodes} nodes"), found);
    }
    let [[_, _, few_hints, _], [_, busiest, many_hints, _]] = found;
    report.target(format!("idle requests a second, busiest of {MANY} nodes"), busiest, Limit::AtMost(2.0));
    if has_messages(database.kind()) {
        ensure!(few_hints > 0.0 && many_hints > 0.0, "the meters saw no hint");
        report.target(format!("hints, {MANY} nodes / {FEW}"), many_hints / few_hints, Limit::AtMost(1.25));
    }
    Ok(())
}

async fn measure(database: &Database, storm: Storm, idle: Duration) -> Result<[f64; 4]> {
    let (store, cluster) = storm.prepare(database, &format!("fleet_{}", storm.nodes)).await?;
    sleep(CALM).await;
    let (before, start): (Vec<_>, _) = (cluster.meters.iter().map(Meter::counts).collect(), Instant::now());
    sleep(idle).await;
    let seconds = start.elapsed().as_secs_f64();
    let requests = cluster.meters.iter().zip(before).map(|(meter, before)| (meter.counts() - before).requests);
    let rates: Vec<_> = requests.map(|requests| requests as f64 / seconds).collect();
    ensure!(rates.iter().all(|rate| *rate > 0.0), "a node's meter saw no poll");
    let busiest = rates.iter().copied().fold(0.0, f64::max);

    let outcome = storm.run_on(&store, &cluster).await?;
    join_all(cluster.nodes.iter().map(|node| node.shutdown())).await;
    Ok([median(rates), busiest, outcome.hints as f64, outcome.reloads as f64])
}
