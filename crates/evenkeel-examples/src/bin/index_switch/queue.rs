//! The queue's partitions, and their consumers.
//!
//! A queued row has a fixed bucket, and a partition is an entry that names a range of buckets. So splitting and merging
//! move no rows. Consumers follow those entries and never the index's state: one that stopped with the queued state
//! would strand the backlog of a partition that is split, merged or moved after it.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use evenkeel::{BoxError, Claim, Commit, Entry, Reconciler, Store};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::App;
use crate::database::Edit;

pub const PARTITIONS: &str = "index/queue/";
pub const BUCKETS: i32 = 16;
const FIRST_PARTITIONS: i32 = 2;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Partition {
    first: i32,
    last: i32,
}

pub fn bucket(id: i64) -> i32 {
    id.rem_euclid(BUCKETS.into()) as i32
}

/// The commit that makes the queue, unless it exists.
pub async fn create(store: &Store) -> Result<Commit> {
    let exists = !store.list(PARTITIONS, None, 1).await?.entries.is_empty();
    Ok(if exists { Commit::new() } else { partition(FIRST_PARTITIONS)? })
}

/// The commit that replaces the partitions with `count` new ones.
pub fn partition(count: i32) -> evenkeel::Result<Commit> {
    (0..count).try_fold(Commit::new().delete_prefix(PARTITIONS), |commit, n| {
        let (first, last) = (n * BUCKETS / count, (n + 1) * BUCKETS / count - 1);
        commit.put_json(format!("{PARTITIONS}{first}-{last}"), &Partition { first, last })
    })
}

/// Every server has a task for each partition. The one that gets the claim consumes, and the others stand by.
pub struct Consumers {
    app: App,
    /// Dropping a set stops its task.
    tasks: Mutex<HashMap<String, JoinSet<()>>>,
}

impl Consumers {
    pub fn new(app: App) -> Self {
        Self { app, tasks: Mutex::default() }
    }
}

impl Reconciler for Consumers {
    async fn apply(&self, key: &str, entry: &Entry) -> Result<(), BoxError> {
        let mut task = JoinSet::new();
        task.spawn(stand_by(self.app.clone(), key.to_owned(), *entry.json()?));
        self.tasks.lock().insert(key.to_owned(), task);
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), BoxError> {
        self.tasks.lock().remove(key);
        Ok(())
    }
}

async fn stand_by(app: App, key: String, partition: Partition) {
    loop {
        if let Ok(Some(claim)) = app.node.claim(&key).await {
            tokio::select! {
                () = claim.lost() => {}
                Err(error) = consume(&app, partition, &claim) => tracing::warn!(key, "a consumer failed: {error:#}"),
            }
        }
        sleep(Duration::from_millis(500)).await;
    }
}

/// Around a split, two consumers may take the same rows. That does no harm, since reindexing reads the table afresh.
async fn consume(app: &App, partition: Partition, claim: &Claim) -> Result<()> {
    let oldest = "SELECT place, id FROM index_queue WHERE bucket BETWEEN $1 AND $2 ORDER BY place LIMIT 100";
    loop {
        let rows = app.database.query(oldest, &[&partition.first, &partition.last]).await?;
        if rows.is_empty() {
            sleep(Duration::from_millis(100)).await;
            continue;
        }
        let (places, ids) = rows.iter().map(|row| (row.get::<_, i64>(0), row.get::<_, i64>(1))).unzip();
        app.database.commit(vec![Edit::Reindex(ids), Edit::Dequeue(places)], claim.fence()).await?;
    }
}
