//! The memory that a server needs to catch up on many large values in one pull.

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::{Commit, Store};
use serde_json::Value;

use super::report::{Limit, Report};
use crate::process::evenkeel_binary;
use crate::wait::eventually_within;
use crate::{Database, Kind, Server};

const MIB: usize = 1 << 20;
const VALUES_PER_MIB: usize = 16;
const LONGEST_CATCH_UP: Duration = Duration::from_secs(300);

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let (size, store) = (report.sized(100, 300), Store::open(&database.url()).await?);
    let server = Server::start(evenkeel_binary()?, &database.url(), &[]).await?;
    let idle = server.resident_bytes()?;
    database.freeze_client(&server).await?;
    for commit in 0..size {
        let keys = (0..VALUES_PER_MIB).map(|index| format!("{commit}/{index}"));
        store.commit(keys.fold(Commit::new(), |commit, key| commit.put(key, vec![b'v'; MIB / VALUES_PER_MIB]))).await?;
    }
    server.thaw()?;
    let status = async || server.get("/v1/status").send().await?.json::<Value>().await;
    let has_all = async || anyhow::Ok(status().await?["entries"] == size * VALUES_PER_MIB);
    eventually_within(LONGEST_CATCH_UP, "the server to catch up", has_all).await?;
    ensure!(status().await?["resyncs"] == 0, "the server reloaded, and did not pull");

    let growth = (server.peak_resident_bytes()? - idle) as f64 / MIB as f64;
    report.table("A frozen server catches up", &["MiB"]);
    report.row("values", &[size as f64]);
    report.row("its peak, above idle", &[growth]);
    let stores = [Kind::Sqlite, Kind::Postgres, Kind::Mysql, Kind::Etcd];
    report.target_on(&stores, "peak / values", growth / size as f64, Limit::AtMost(1.4));
    Ok(())
}
