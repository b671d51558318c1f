//! Ordinary work on a database, done while nodes run, must leave none of them stale or down.

mod inbox;
mod migrations;
mod restores;

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::{Cache, Node, Store, Tracking};
use evenkeel_lab::wait::eventually_within;
use evenkeel_lab::{Database, Sql};

use crate::support::{is_full_size, put};

const LEASE: Duration = Duration::from_secs(4);

/// A node that caches the seats of each row in the tracked table `plans`, where the row 1 has 5.
struct Scene {
    database: Database,
    store: Store,
    sql: Sql,
    node: Node,
    seats: Cache<u32, u64>,
}

impl Scene {
    async fn new(database: Database) -> Result<Self> {
        let (store, mut sql) = (Store::open(&database.url()).await?, database.sql().await?);
        sql.execute("CREATE TABLE plans (id INT PRIMARY KEY, seats INT); INSERT INTO plans VALUES (1, 5)").await?;
        store.commit(put("entry", "v")).await?;
        store.track(&Tracking::new("plans", "plans/{id}")?).await?;
        let node = Node::builder(Store::open(&database.url()).await?).lease(LEASE).start().await?;
        let url = database.url();
        let seats = node.cache().build(move |id: u32, depends_on| {
            depends_on.key(format!("plans/{id}"));
            let (url, query) = (url.clone(), format!("SELECT seats FROM plans WHERE id = {id}"));
            async move { Sql::connect(&url).await?.number(&query).await.map(Some) }
        });
        let scene = Self { database, store, sql, node, seats };
        scene.caches(5).await?;
        Ok(scene)
    }

    /// Waits until a default read gives this many seats. A run at full size allows one lease.
    async fn caches(&self, seats: u64) -> Result<()> {
        let limit = if is_full_size() { LEASE } else { LEASE * 5 };
        eventually_within(limit, "the cache to have the write", async || -> Result<()> {
            let cached = self.seats.get(&1).await?;
            ensure!(cached.as_deref() == Some(&seats), "it has {cached:?}");
            Ok(())
        })
        .await
    }

    /// Does the work, and fails if a default read would have been refused at any time meanwhile.
    async fn refuses_no_read<T>(node: &Node, work: impl Future<Output = Result<T>>) -> Result<T> {
        let read = async {
            loop {
                node.snapshot()?;
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::select! {
            done = work => done,
            refused = read => refused,
        }
    }
}
