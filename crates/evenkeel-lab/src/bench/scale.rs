//! What a large catalog costs to load, to hold and to follow.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel::{Freshness, Node, Store};

use super::bare::{self, Bare};
use super::catalog::{self, ENTRIES, change, edition_on};
use super::child::{self, resident_mebibytes};
use super::cluster::{check_equal, open};
use super::report::{Limit, Report};
use super::timing::{alternate, median, milliseconds_since};
use crate::{Database, Kind};

/// The name of the large catalog's namespace, and of its bare table.
const LARGE: &str = "large";
const TENANTS: &str = "tenants/";
const ENTRIES_PER_PREFIX: usize = 100;

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let entries = report.sized(100_000, 1_000_000);
    let keys: Vec<_> = (0..entries).map(key).collect();
    let (small, large) = (open(database, "small").await?, open(database, LARGE).await?);
    let table: Arc<dyn Bare> = bare::connect(&database.url(), LARGE).await?.into();
    catalog::seed(&small, &keys[..ENTRIES]).await?;
    if database.kind() == Kind::Sqlite {
        catalog::seed(&large, &keys).await?;
        bare::seed(&*table, &keys).await?;
    } else {
        tokio::try_join!(catalog::seed(&large, &keys), bare::seed(&*table, &keys))?;
    }
    if database.kind() == Kind::Postgres {
        // Otherwise autovacuum would do it in the middle of somebody's turn.
        database.admin().await?.execute("VACUUM ANALYZE").await?;
    }
    compare_loads(&database.url(), &table, entries, report).await?;
    compare_following([(small, ENTRIES), (large, entries)], report).await
}

async fn compare_loads(url: &str, table: &Arc<dyn Bare>, entries: usize, report: &mut Report) -> Result<()> {
    let mut memory = [Vec::new(), Vec::new()];
    let [map, mirror, scan] = alternate(5, async |contender| {
        let Some(job) = ["map", "mirror"].get(contender) else {
            // In a task, as the node's own scan is.
            return tokio::spawn(time_scan(table.clone(), entries)).await?;
        };
        let [milliseconds, mebibytes] = child::ask(&[job, url, &entries.to_string()]).await?;
        memory[contender].push(mebibytes);
        Ok(milliseconds)
    })
    .await?;
    let [map_memory, mirror_memory] = memory.map(median);
    let title = format!("First load of {entries} entries under {} prefixes", entries / ENTRIES_PER_PREFIX);
    report.table(title, &["ms", "MiB kept"]);
    report.row("bare scan", &[scan, 0.0]);
    report.row("bare scan into a HashMap", &[map, map_memory]);
    report.row("evenkeel", &[mirror, mirror_memory]);
    report.target("first load / bare scan", mirror / scan, Limit::AtMost(2.0));
    report.target("memory / HashMap", mirror_memory / map_memory, Limit::AtMost(2.0));
    Ok(())
}

async fn compare_following(catalogs: [(Store, usize); 2], report: &mut Report) -> Result<()> {
    let mut nodes = Vec::new();
    for (store, _) in &catalogs {
        // No hints and rare polls, so that the timed read is the one that pulls.
        nodes.push(Node::builder(store.clone()).hints(false).poll(Duration::from_secs(5)).start().await?);
    }
    let (rounds, mut edition, mut random) = (report.sized(101, 501), 0, fastrand::Rng::with_seed(1));
    let changes: [_; 2] = alternate(rounds, async |size| {
        let ((store, entries), node) = (&catalogs[size], &nodes[size]);
        let key = key(random.usize(..entries));
        edition += 1;
        let start = Instant::now();
        node.read(Freshness::AtLeast(store.commit(change(&key, edition)).await?)).await?;
        let elapsed = milliseconds_since(start);
        ensure!(edition_on(node, &key)? == edition, "the node does not hold the change");
        Ok(elapsed)
    })
    .await?;
    let polls: [_; 2] = alternate(rounds, async |size| {
        let start = Instant::now();
        nodes[size].read(Freshness::Latest).await?;
        Ok(milliseconds_since(start))
    })
    .await?;

    report.table("Following, ms", &["commit and pull one change", "idle poll"]);
    for (size, (store, entries)) in catalogs.iter().enumerate() {
        check_equal(&nodes[size..=size], store).await?;
        report.row(format!("{entries} entries"), &[changes[size], polls[size]]);
    }
    report.target("one change, large / small", changes[1] / changes[0], Limit::AtMost(2.0));
    report.target("idle poll, large / small", polls[1] / polls[0], Limit::AtMost(2.0));
    Ok(())
}

async fn time_scan(table: Arc<dyn Bare>, entries: usize) -> Result<f64> {
    let (start, mut rows) = (Instant::now(), 0);
    let mut count = |key: &str, value: &[u8]| {
        black_box((key, value));
        rows += 1;
    };
    table.scan(TENANTS, &mut count).await?;
    ensure!(rows == entries, "the scan gave {rows} rows of {entries}");
    Ok(milliseconds_since(start))
}

/// The milliseconds and the MiB that starting a node takes.
pub async fn load_mirror(url: &str, entries: usize) -> Result<[f64; 2]> {
    let store = Store::builder(url).namespace(LARGE).open().await?;
    let (before, start) = (resident_mebibytes()?, Instant::now());
    let node = Node::builder(store).start().await?;
    let figures = [milliseconds_since(start), resident_mebibytes()? - before];
    ensure!(node.snapshot()?.list(TENANTS).count() == entries, "the node does not hold {entries} entries");
    node.shutdown().await;
    Ok(figures)
}

/// The milliseconds and the MiB that filling a plain map takes.
pub async fn load_map(url: &str, entries: usize) -> Result<[f64; 2]> {
    let table = bare::connect(url, LARGE).await?;
    let (before, start) = (resident_mebibytes()?, Instant::now());
    let fill = async move {
        let mut map = foldhash::HashMap::default();
        table.scan(TENANTS, &mut |key, value| drop(map.insert(key.to_owned(), value.to_vec()))).await?;
        anyhow::Ok(map)
    };
    let map = tokio::spawn(fill).await??;
    let figures = [milliseconds_since(start), resident_mebibytes()? - before];
    ensure!(map.len() == entries, "the map does not hold {entries} entries");
    Ok(figures)
}

fn key(number: usize) -> String {
    format!("{TENANTS}{:05}/tables/{:03}", number / ENTRIES_PER_PREFIX, number % ENTRIES_PER_PREFIX)
}
