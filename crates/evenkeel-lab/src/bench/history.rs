//! What keeping the history costs a writer and a follower.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel::{Freshness, Store};

use super::catalog::{self, ENTRIES, change, key, shuffled_keys, value};
use super::cluster::Cluster;
use super::meter::Delivery;
use super::report::{Limit, Report};
use super::timing::alternate;
use crate::{Database, Kind};

const STORES: &[Kind] = &[Kind::Sqlite, Kind::Postgres, Kind::Mysql, Kind::Etcd, Kind::Zookeeper, Kind::Pd];
const FOLLOWED_COMMITS: usize = 200;

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let (rounds, length) = report.sized((21, Duration::from_millis(150)), (61, Duration::from_millis(250)));
    let mut stores = Vec::new();
    for (name, is_on) in [("off", false), ("on", true)] {
        stores.push(Store::builder(&database.url()).namespace(name).history(is_on).open().await?);
        catalog::seed(&stores[stores.len() - 1], &shuffled_keys(ENTRIES)).await?;
    }
    let mut editions = [0; 2];
    let rates = alternate::<2>(rounds, async |contender| {
        let (start, before) = (Instant::now(), editions[contender]);
        while start.elapsed() < length {
            editions[contender] += 1;
            stores[contender].commit(change(&key(editions[contender] % ENTRIES), editions[contender])).await?;
        }
        Ok((editions[contender] - before) as f64 / start.elapsed().as_secs_f64())
    });
    let rates = rates.await?;
    let fetched = [fetched(database, &stores[0]).await?, fetched(database, &stores[1]).await?];
    check_recorded(&stores[0], &stores[1]).await?;

    report.table("With history", &["off", "on"]);
    report.row("one writer's commits a second", &rates);
    report.row(format!("values that a follower fetches for {FOLLOWED_COMMITS} commits"), &fetched);
    report.target_on(STORES, "commits, on / off", rates[1] / rates[0], Limit::AtLeast(0.8));
    report.target_on(STORES, "values fetched, on / off", fetched[1] / fetched[0], Limit::AtMost(1.0));
    Ok(())
}

async fn fetched(database: &Database, store: &Store) -> Result<f64> {
    let cluster = Cluster::start(database, store, 1, Delivery::All).await?;
    let before = cluster.counts();
    for number in 0..FOLLOWED_COMMITS {
        let version = store.commit(change(&key(number), number)).await?;
        cluster.nodes[0].read(Freshness::AtLeast(version)).await?;
    }
    let values = (cluster.counts() - before).values;
    cluster.nodes[0].shutdown().await;
    Ok(values as f64)
}

async fn check_recorded(off: &Store, on: &Store) -> Result<()> {
    let last = on.commit(change(&key(0), 1)).await?;
    on.revert(last).await?;
    let is_back = on.get(&key(0)).await?.is_some_and(|entry| entry.value() == value(0));
    ensure!(is_back && off.log("", None, 1).await?.records.is_empty(), "the history was not as it was set");
    Ok(())
}
