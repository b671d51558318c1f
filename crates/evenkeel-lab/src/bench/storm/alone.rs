//! A storm on Evenkeel alone, in which every node writes and none reads.

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::{Node, Store};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::{AFTERMATH, Storm, allowed_hints};
use crate::Database;
use crate::bench::catalog::{change, key, seed, shuffled_keys};
use crate::bench::cluster::{Cluster, check_equal, open};
use crate::bench::meter::Delivery;

/// What a storm cost, without the first load.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// From the first change until every node was seen to equal the store.
    pub elapsed: Duration,
    /// Hints that crossed the store. There are none where nodes watch the file, or poll.
    pub hints: u64,
    /// Full reloads, by all nodes together.
    pub reloads: u64,
}

impl Storm {
    /// Runs the storm on an empty database. It fails unless every node ends equal to the store.
    pub async fn run(&self, database: &Database) -> Result<Outcome> {
        let (store, cluster) = self.prepare(database, "storm").await?;
        self.run_on(&store, &cluster).await
    }

    pub(in crate::bench) async fn prepare(&self, database: &Database, namespace: &str) -> Result<(Store, Cluster)> {
        let store = open(database, namespace).await?;
        seed(&store, &shuffled_keys(self.entries)).await?;
        let cluster = Cluster::start(database, &store, self.nodes, Delivery::All).await?;
        Ok((store, cluster))
    }

    pub(in crate::bench) async fn run_on(&self, store: &Store, cluster: &Cluster) -> Result<Outcome> {
        let (before, start) = (cluster.counts(), Instant::now());
        try_join_all(cluster.nodes.iter().enumerate().map(|(turn, node)| self.write(node, turn, start))).await?;
        check_equal(&cluster.nodes, store).await?;
        let elapsed = start.elapsed();
        sleep(AFTERMATH).await;
        let counts = cluster.counts() - before;
        Ok(Outcome { elapsed, hints: counts.messages, reloads: counts.reloads })
    }

    async fn write(&self, node: &Node, turn: usize, start: Instant) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(turn as u64);
        for number in (turn..self.changes).step_by(self.nodes) {
            self.wait_for_turn(start, number).await;
            node.commit(change(&key(random.usize(..self.entries)), number + 1)).await?;
        }
        Ok(())
    }
}

impl Outcome {
    /// Fails on any reload, or on more hints than a storm of this duration may make: 121 in 60 s.
    pub fn check(&self, duration: Duration) -> Result<()> {
        let allowed = allowed_hints(duration);
        ensure!(self.hints <= allowed, "there were {} hints, and {allowed} are allowed", self.hints);
        ensure!(self.reloads == 0, "there were {} full reloads", self.reloads);
        Ok(())
    }
}
