//! The index stays right through switches and faults, and does not when settling is left out.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::Store;
use evenkeel_lab::{Database, Kind, Server, Sql, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

const STATE: &str = "index/state";
const SERVERS: usize = 3;
/// Every kind of switch, in an order that can be repeated.
const GOALS: [&str; 6] = ["sync", "queued", "sync", "absent", "queued", "absent"];

struct Cluster {
    /// Each is named for its position. The last hears no hints, so it learns of each state late.
    servers: Vec<Server>,
    flags: &'static [&'static str],
    urls: Arc<Mutex<Vec<String>>>,
    writes: Arc<AtomicU64>,
    writers: JoinSet<()>,
    store: Store,
    sql: Sql,
    database: Database,
}

impl Cluster {
    async fn start(flags: &'static [&'static str]) -> Result<Self> {
        let database = Database::shared(Kind::Postgres).await?;
        let (store, sql) = (Store::open(&database.url()).await?, database.sql().await?);
        let (urls, writes) = Default::default();
        let mut cluster =
            Self { servers: Vec::new(), flags, urls, writes, writers: JoinSet::new(), store, sql, database };
        for n in 0..SERVERS {
            let server = cluster.spawn(n).await?;
            cluster.urls.lock().push(server.url(""));
            cluster.servers.push(server);
        }
        Ok(cluster)
    }

    async fn spawn(&self, n: usize) -> Result<Server> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_index_switch"));
        command.args(["--store", &self.database.url(), "--lease", "2s", "--name", &n.to_string()]).args(self.flags);
        Server::spawn(command.args((n == SERVERS - 1).then_some("--no-hints"))).await
    }

    async fn kill_and_replace(&mut self, n: usize) -> Result<()> {
        self.servers[n].kill().await?;
        self.servers[n] = self.spawn(n).await?;
        self.urls.lock()[n] = self.servers[n].url("");
        Ok(())
    }

    /// Two writers for each server. They add rows that are never written again, and fight over a few others.
    fn start_writing(&mut self) {
        for writer in 0..SERVERS * 2 {
            let (urls, writes, client) = (self.urls.clone(), self.writes.clone(), self.servers[0].client().clone());
            let mut random = fastrand::Rng::with_seed(writer as u64);
            self.writers.spawn(async move {
                loop {
                    let id = if random.bool() { random.i64(..) } else { random.i64(0..20) };
                    let url = format!("{}/people/{id}", urls.lock()[writer % SERVERS]);
                    let request = match random.u8(0..5) {
                        0 => client.delete(url),
                        city => client.put(format!("{url}/city{city}")),
                    };
                    if request.send().await.is_ok_and(|answer| answer.status().is_success()) {
                        writes.fetch_add(1, SeqCst);
                    }
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            });
        }
    }

    async fn more_writes(&self) -> Result<()> {
        let enough = self.writes.load(SeqCst) + 30;
        eventually("more writes", async || self.writes.load(SeqCst) >= enough).await
    }

    async fn put(&self, path: &str) -> Result<()> {
        eventually(path, async || -> Result<()> {
            let answer = self.servers[0].put(path).send().await?;
            ensure!(answer.status().is_success(), "{}", answer.text().await?);
            Ok(())
        })
        .await
    }

    async fn get(&self, path: &str) -> Result<Value> {
        eventually(path, async || -> Result<Option<Value>> {
            Ok(Some(self.servers[1].get(path).send().await?.error_for_status()?.json().await?))
        })
        .await
    }

    async fn switched(&self, goal: &str) -> Result<()> {
        eventually("the switch to end", async || -> Result<()> {
            let progress = self.store.staged(STATE).await?;
            ensure!(progress.is_none(), "{progress:?}");
            Ok(())
        })
        .await?;
        let state = self.store.get(STATE).await?;
        assert_eq!(state.as_ref().map_or(&b"absent"[..], |entry| entry.value()), goal.as_bytes());
        Ok(())
    }

    async fn switch(&self, goal: &str) -> Result<()> {
        self.put(&format!("/index/{goal}")).await?;
        self.switched(goal).await
    }

    /// The live server that has a claim whose name ends so.
    async fn holder(&self, claim: &str) -> Result<Option<usize>> {
        let mut members = self.store.members().await?.into_iter().filter(|member| !member.lease_remaining.is_zero());
        let holder = members.find(|member| member.claims.iter().any(|name| name.ends_with(claim)));
        Ok(holder.map(|member| member.name.parse()).transpose()?)
    }

    /// Waits until the store no longer counts a frozen server as a member.
    async fn expired(&self, n: usize) -> Result<()> {
        let is_gone = |member: &evenkeel::Member| member.name != n.to_string();
        eventually("an expiry", async || self.store.members().await.is_ok_and(|all| all.iter().all(is_gone))).await
    }

    /// Rows that the index lacks, and rows that it should not have. One statement, so writes may go on.
    async fn differences(&mut self) -> Result<(u64, u64)> {
        let (table, index) = ("SELECT city, id FROM people", "SELECT city, id FROM people_by_city");
        let sql = format!(
            "SELECT count(*) FROM ({table} EXCEPT {index}) a UNION ALL SELECT count(*) FROM ({index} EXCEPT {table}) b"
        );
        let counts = self.sql.column(&sql).await?;
        Ok((counts[0].parse()?, counts[1].parse()?))
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_index_equals_the_table_through_twenty_switches_with_kills_and_freezes() -> Result<()> {
    let mut cluster = Cluster::start(&[]).await?;
    cluster.start_writing();
    let mut random = fastrand::Rng::with_seed(5);
    let (mut runners_killed, mut runners_frozen) = (0, 0);
    // Twenty switches from this starting point end with a synchronous index.
    for (switch, goal) in GOALS.into_iter().cycle().skip(1).take(20).enumerate() {
        cluster.more_writes().await?;
        cluster.put(&format!("/index/{goal}")).await?;
        if [0, 2, 4].contains(&(switch % 5)) {
            let strike_at = random.usize(0..2);
            let is_time =
                |progress: evenkeel::Progress| !progress.states()[..strike_at].contains(&progress.state().into());
            eventually("a state", async || cluster.store.staged(STATE).await.is_ok_and(|p| p.is_none_or(is_time)))
                .await?;
            // A frozen server holds the switch up, which leaves time to find its runner.
            let victim = random.usize(0..SERVERS);
            cluster.servers[victim].freeze().await?;
            let runner = eventually("a runner, or the end", async || -> Result<Option<Option<usize>>> {
                let runner = cluster.holder(STATE).await?;
                Ok((runner.is_some() || cluster.store.staged(STATE).await?.is_none()).then_some(runner))
            })
            .await?;
            let mut frozen = vec![victim];
            match runner {
                Some(runner) if runners_killed <= runners_frozen => {
                    cluster.kill_and_replace(runner).await?;
                    frozen.retain(|n| *n != runner);
                    runners_killed += 1;
                }
                Some(runner) => {
                    cluster.servers[runner].freeze().await?;
                    frozen.push(runner);
                    frozen.dedup();
                    runners_frozen += 1;
                }
                None => {}
            }
            // They wake, with their writes half made, only when the index has moved on without them.
            cluster.switched(goal).await?;
            for n in frozen {
                cluster.expired(n).await?;
                cluster.servers[n].thaw()?;
            }
        } else if switch % 5 == 1 {
            cluster.kill_and_replace(random.usize(0..SERVERS)).await?;
        }
        cluster.switched(goal).await?;
        if goal == "sync" {
            cluster.more_writes().await?;
            assert_eq!(cluster.differences().await?, (0, 0), "after switch {switch}");
        }
    }
    cluster.writers.shutdown().await;
    assert_eq!(cluster.differences().await?, (0, 0));
    assert!(runners_killed >= 2 && runners_frozen >= 2, "{runners_killed} killed and {runners_frozen} frozen");
    assert!(cluster.sql.number("SELECT count(*) FROM people").await? > 100);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_switch_without_settling_loses_rows() -> Result<()> {
    let mut cluster = Cluster::start(&["--skip-settle"]).await?;
    cluster.start_writing();
    let mut brake = cluster.database.sql().await?;
    // A round loses nothing only if the busy machine costs the server its lease, so that the fence steps in.
    for id in 100..110 {
        cluster.switch("absent").await?;
        // One write is slow, as it would be on a server that froze for a moment: it waits for this row.
        brake.execute(&format!("BEGIN; INSERT INTO people VALUES ({id}, 'in the way')")).await?;
        let slow_write = tokio::spawn(cluster.servers[0].put(&format!("/people/{id}/slow")).send());
        let waiting = "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))";
        let has_begun = async || slow_write.is_finished() || brake.number(waiting).await.is_ok_and(|count| count > 0);
        eventually("the slow write", has_begun).await?;
        cluster.switch("sync").await?;
        brake.execute("ROLLBACK").await?;
        slow_write.await??;
        if cluster.differences().await?.0 > 0 {
            return Ok(());
        }
    }
    anyhow::bail!("no row was lost, so the check of the twenty switches proves nothing")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_backlog_is_drained_though_its_partition_is_split_merged_or_moved_after_the_switch() -> Result<()> {
    let mut cluster = Cluster::start(&[]).await?;
    let mut brake = cluster.database.sql().await?;
    for (round, (partitions, first)) in [(4, "0-3"), (1, "0-15"), (1, "0-15")].into_iter().enumerate() {
        cluster.switch("queued").await?;
        // Consumers cannot write to the index, so a backlog builds up.
        brake.execute("BEGIN; LOCK TABLE people_by_city IN EXCLUSIVE MODE").await?;
        for id in 0..32 {
            cluster.put(&format!("/people/{id}/city{round}")).await?;
        }
        cluster.put("/index/sync").await?;
        eventually("writers to stop queueing", async || {
            cluster.get("/index").await.is_ok_and(|index| index["state"] == "catching_up")
        })
        .await?;
        let found = cluster.get(&format!("/cities/city{round}")).await?;
        assert_eq!(found, json!({ "ids": [], "used_index": true, "may_be_behind": true }));

        if round < 2 {
            cluster.put(&format!("/queue/{partitions}")).await?;
        }
        let consumer = eventually("a consumer", async || cluster.holder(&format!("/{first}")).await).await?;
        if round == 2 {
            cluster.kill_and_replace(consumer).await?;
        }
        assert_eq!(cluster.sql.number("SELECT count(DISTINCT id) FROM index_queue").await?, 32);
        brake.execute("ROLLBACK").await?;
        cluster.switched("sync").await?;
        let found = cluster.get(&format!("/cities/city{round}")).await?;
        assert_eq!(found, json!({ "ids": Vec::from_iter(0..32), "used_index": true, "may_be_behind": false }));
    }
    cluster.switch("absent").await?;
    assert_eq!(cluster.get("/index").await?["partitions"], json!([]));
    assert_eq!(cluster.get("/cities/city2").await?["used_index"], false);
    assert_eq!(cluster.sql.number("SELECT count(*) FROM people_by_city").await?, 0);
    Ok(())
}
