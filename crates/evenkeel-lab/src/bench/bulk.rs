//! What one very large statement costs its writer, and whether it takes the nodes down.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel::{Cache, Commit, Node, Store, Tracking};
use tokio::task::JoinSet;

use super::report::{Limit, Report};
use super::timing::{alternate, median, milliseconds_since};
use crate::wait::eventually_within;
use crate::{Database, Kind, Sql, eventually};

const LEASE: Duration = Duration::from_secs(4);
const LONGEST_DRAIN: Duration = Duration::from_secs(1800);
const TABLES: [&str; 2] = ["untracked", "tracked"];

#[derive(Default)]
struct Reads {
    answered: AtomicU64,
    refused: AtomicU64,
}

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    ensure!([Kind::Postgres, Kind::Mysql].contains(&database.kind()), "bulk runs on postgres and mysql");
    let (rows, mut sql) = (report.sized(50_000, 1_000_000), database.sql().await?);
    fill(&mut sql, rows).await?;
    let store = Store::open(&database.url()).await?;
    store.commit(Commit::new().put("entry", "")).await?;
    store.track(&Tracking::new("tracked", "rows/{id}")?).await?;

    let (reads, mut readers, mut caches) = (Arc::new(Reads::default()), JoinSet::new(), Vec::new());
    for _ in 0..2 {
        let node = Node::builder(Store::open(&database.url()).await?).lease(LEASE).start().await?;
        caches.push(cache_of_rows(&node, database.url()));
        readers.spawn(keep_reading(node, reads.clone()));
    }
    let (rounds, last) = (if database.kind() == Kind::Postgres { 3 } else { 1 }, rows - 1);
    let (mut edition, mut lags, mut drains) = (0, Vec::new(), Vec::new());
    let [untracked, tracked] = alternate(rounds, async |table| {
        let all_have = async |edition| {
            let values = futures_util::future::try_join_all(caches.iter().map(|cache| cache.get(&last))).await?;
            anyhow::Ok(values.iter().all(|value| value.as_deref() == Some(&edition)))
        };
        ensure!(all_have(edition).await?, "a cache was wrong before the update");
        let started = Instant::now();
        sql.execute(&format!("UPDATE {} SET edition = edition + 1", TABLES[table])).await?;
        let (elapsed, ended) = (milliseconds_since(started), Instant::now());
        if TABLES[table] == "tracked" {
            edition += 1;
            eventually("the caches to have the update", async || all_have(edition).await).await?;
            lags.push(milliseconds_since(ended));
            let is_empty = async || anyhow::Ok(sql.query("SELECT 1 FROM evenkeel_inbox LIMIT 1").await?.is_empty());
            eventually_within(LONGEST_DRAIN, "the inbox to be emptied", is_empty).await?;
            drains.push(milliseconds_since(ended));
        }
        Ok(elapsed)
    })
    .await?;
    let [answered, refused] = [&reads.answered, &reads.refused].map(|count| count.load(Ordering::Relaxed) as f64);
    ensure!(answered > 0.0, "nothing was read");

    report.table(format!("One update of {rows} rows"), &["ms"]);
    report.row("untracked", &[untracked]);
    report.row("tracked", &[tracked]);
    report.row("from its end until both caches had it", &[median(lags)]);
    report.row("from its end until the inbox was empty", &[median(drains)]);
    report.table("Default reads meanwhile", &["answered", "refused"]);
    report.row("on two nodes", &[answered, refused]);
    report.target_on(&[Kind::Postgres, Kind::Mysql], "reads refused", refused, Limit::AtMost(0.0));
    report.target("tracked / untracked", tracked / untracked, Limit::AtMost(1.5));
    Ok(())
}

async fn fill(sql: &mut Sql, rows: u64) -> Result<()> {
    let hundred: Vec<_> = (0..100).map(|n| format!("({n})")).collect();
    sql.execute(&format!("CREATE TABLE hundred (n INT); INSERT INTO hundred VALUES {}", hundred.join(","))).await?;
    for table in TABLES {
        let id = "a.n * 10000 + b.n * 100 + c.n";
        sql.execute(&format!(
            "CREATE TABLE {table} (id INT PRIMARY KEY, edition INT, name VARCHAR(50));
             INSERT INTO {table} SELECT {id}, 0, 'a name' FROM hundred a, hundred b, hundred c WHERE {id} < {rows} ORDER BY 1"
        ))
        .await?;
    }
    Ok(())
}

fn cache_of_rows(node: &Node, url: String) -> Cache<u64, u64> {
    node.cache().build(move |id: u64, depends_on| {
        depends_on.key(format!("rows/{id}"));
        let (url, query) = (url.clone(), format!("SELECT edition FROM tracked WHERE id = {id}"));
        async move { Sql::connect(&url).await?.number(&query).await.map(Some) }
    })
}

async fn keep_reading(node: Node, reads: Arc<Reads>) {
    loop {
        let is_answered = node.snapshot().is_ok_and(|snapshot| snapshot.get("entry").is_some());
        if is_answered { &reads.answered } else { &reads.refused }.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
