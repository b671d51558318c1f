//! Many nodes that all write, faster than hints may be sent.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel::lab::{self, Hints};
use evenkeel::{Commit, Entry, Error, HintState, Node, Status, Store};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::{key, seed, value};
use crate::{Database, Kind, eventually};

/// Long enough for the last commit's hint, which may be waiting for a token.
const LAST_HINT: Duration = Duration::from_millis(1500);

/// The size of a storm. The nodes take turns at the changes, which are evenly spaced and go to random entries.
#[derive(Clone, Copy, Debug)]
pub struct Storm {
    /// Nodes, each with its own connections.
    pub nodes: usize,
    /// Entries in the catalog.
    pub entries: usize,
    /// Commits, of one entry each.
    pub changes: usize,
    /// The time over which they are spread.
    pub duration: Duration,
}

/// What a storm cost, without the first load.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// From the first change until every node had the last.
    pub elapsed: Duration,
    /// Hints that crossed the store. There are none where nodes watch the file, or poll.
    pub hints: u64,
    /// Pulls, by all nodes together.
    pub pulls: u64,
    /// Values fetched, by all nodes together.
    pub values_fetched: u64,
    /// Full reloads, by all nodes together.
    pub reloads: u64,
    /// Nodes whose entries differed from the store's at the end.
    pub wrong_nodes: usize,
}

impl Storm {
    /// The storm that the documented figures are for.
    pub const FULL: Self = Self { nodes: 10, entries: 5000, changes: 1000, duration: Duration::from_secs(60) };
    /// Short, and still far more changes than there are tokens.
    pub const QUICK: Self = Self { nodes: 10, entries: 500, changes: 100, duration: Duration::from_secs(4) };

    /// Runs the storm on an empty database.
    pub async fn run(&self, database: &Database) -> Result<Outcome> {
        let store = Store::open(&database.url()).await?;
        seed(&store, self.entries).await?;
        let mut nodes = Vec::new();
        for _ in 0..self.nodes {
            let own =
                if database.kind() == Kind::Memory { store.clone() } else { Store::open(&database.url()).await? };
            nodes.push(Node::builder(own).start().await?);
        }
        let is_listening = |node: &Node| matches!(node.status().hints, HintState::Working | HintState::Off);
        eventually("every subscription", async || nodes.iter().all(is_listening)).await?;
        let before: Vec<_> = nodes.iter().map(Node::status).collect();

        let start = Instant::now();
        try_join_all(nodes.iter().enumerate().map(|(turn, node)| self.write(node, turn, start))).await?;
        let head = store.head().await?;
        eventually("every node to have the last change", async || nodes.iter().all(|n| n.status().version == head))
            .await?;
        let elapsed = start.elapsed();
        sleep(LAST_HINT).await;

        let after: Vec<_> = nodes.iter().map(Node::status).collect();
        let rises = |count: fn(&Status) -> u64| after.iter().zip(&before).map(move |(a, b)| count(a) - count(b));
        let sends_hints = lab::backend(&store).hints() == Hints::Sent;
        Ok(Outcome {
            elapsed,
            // Every node hears every hint, its own too.
            hints: rises(|status| status.hints_heard).max().filter(|_| sends_hints).unwrap_or(0),
            pulls: rises(|status| status.pulls).sum(),
            values_fetched: rises(|status| status.values_fetched).sum(),
            reloads: rises(|status| status.resyncs).sum(),
            wrong_nodes: count_wrong(&nodes, &store).await?,
        })
    }

    async fn write(&self, node: &Node, turn: usize, start: Instant) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(turn as u64);
        for change in (turn..self.changes).step_by(self.nodes) {
            sleep_until(start + self.duration.mul_f64(change as f64 / self.changes as f64)).await;
            let number = random.usize(..self.entries);
            node.commit(Commit::new().put(key(number), value(number, change + 1))).await?;
        }
        Ok(())
    }
}

impl Outcome {
    /// Fails on any reload or wrong node, or on more hints than a storm of this duration may make: 121 in 60 s.
    pub fn check(&self, duration: Duration) -> Result<()> {
        // A full bucket of 12, one token every 600 ms, and 9 for rivals that spend the last token together.
        let allowed = 12 + duration.as_millis() / 600 + 9;
        ensure!(u128::from(self.hints) <= allowed, "there were {} hints, and {allowed} are allowed", self.hints);
        ensure!(self.reloads == 0, "there were {} full reloads", self.reloads);
        ensure!(self.wrong_nodes == 0, "{} nodes differ from the store", self.wrong_nodes);
        Ok(())
    }
}

async fn count_wrong(nodes: &[Node], store: &Store) -> Result<usize> {
    let mut stored: Vec<Entry> = Vec::new();
    let keep = |entry| {
        stored.push(entry);
        Ok::<_, Error>(())
    };
    store.scan("", keep).await?;
    Ok(nodes.iter().filter(|node| !node.snapshot().is_ok_and(|snapshot| snapshot.list("").eq(&stored))).count())
}

impl fmt::Display for Storm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, entries, changes, duration } = self;
        write!(f, "{nodes} nodes, {entries} entries, {changes} changes in {duration:?}")
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "all nodes current after      {:>8.2?}", self.elapsed)?;
        writeln!(f, "hints sent                   {:>8}", self.hints)?;
        writeln!(f, "pulls, all nodes             {:>8}", self.pulls)?;
        writeln!(f, "values fetched, all nodes    {:>8}", self.values_fetched)?;
        writeln!(f, "full reloads                 {:>8}", self.reloads)?;
        write!(f, "nodes unequal to the store   {:>8}", self.wrong_nodes)
    }
}
