//! How many durable writes a second get through.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel::{Entry, ErrorKind, Node, Store};
use futures_util::future::try_join_all;

use super::bare::{self, Bare};
use super::catalog::{self, ENTRIES, change, edition, key, shuffled_keys, value};
use super::cluster::{check_equal, open, start_direct};
use super::report::{Limit, Report};
use super::timing::alternate;
use crate::Database;

const MOST_WRITERS: usize = 8;
/// Each writer goes round keys of its own.
const KEYS_EACH: usize = ENTRIES / MOST_WRITERS;

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let (rounds, length) = report.sized((7, Duration::from_millis(400)), (21, Duration::from_millis(600)));
    report.table("Writes of one entry a second", &["bare upsert", "Store::commit", "Node::commit"]);
    for writers in [MOST_WRITERS, 1] {
        let (mut teams, nodes) = start(database, writers).await?;
        let rates = alternate::<3>(rounds, async |contender| round(&mut teams[contender], length).await).await?;
        for writer in teams.iter().flatten() {
            writer.check().await?;
        }
        check_equal(&nodes, nodes[0].store()).await?;
        report.row(format!("{writers} writing"), &rates);
        if writers == 1 {
            report.target("Store::commit / bare upsert, 1 writing", rates[1] / rates[0], Limit::AtLeast(0.7));
        }
    }
    Ok(())
}

/// A writer with its own connection.
struct Writer {
    way: Way,
    index: usize,
    writes: usize,
}

enum Way {
    Bare(Box<dyn Bare>),
    Store(Store),
    Node(Node),
}

/// The three contenders' writers, each team on data of its own, and the third team's nodes.
async fn start(database: &Database, writers: usize) -> Result<([Vec<Writer>; 3], Vec<Node>)> {
    let keys = shuffled_keys(ENTRIES);
    let [table, plain, followed] = ["bare", "store", "node"].map(|name| format!("{name}_{writers}"));
    bare::seed(&*bare::connect(&database.url(), &table).await?, &keys).await?;
    catalog::seed(&open(database, &plain).await?, &keys).await?;
    let followed = open(database, &followed).await?;
    catalog::seed(&followed, &keys).await?;
    let nodes = start_direct(database, &followed, writers, true).await?;

    let mut teams = [const { Vec::new() }; 3];
    for (index, node) in nodes.iter().enumerate() {
        let table = bare::connect(&database.url(), &table).await?;
        let ways = [Way::Bare(table), Way::Store(open(database, &plain).await?), Way::Node(node.clone())];
        for (team, way) in teams.iter_mut().zip(ways) {
            team.push(Writer { way, index, writes: 0 });
        }
    }
    Ok((teams, nodes))
}

/// The team's writes a second.
async fn round(team: &mut Vec<Writer>, length: Duration) -> Result<f64> {
    let total = |team: &[Writer]| team.iter().map(|writer| writer.writes).sum::<usize>();
    let (before, start) = (total(team), Instant::now());
    let running = team.drain(..).map(|writer| tokio::spawn(writer.write_until(start + length)));
    *team = try_join_all(running).await?.into_iter().collect::<Result<_>>()?;
    Ok((total(team) - before) as f64 / start.elapsed().as_secs_f64())
}

impl Writer {
    async fn write_until(mut self, end: Instant) -> Result<Self> {
        while Instant::now() < end {
            let edition = self.writes + 1;
            let key = self.key(edition);
            let written = match &self.way {
                Way::Bare(table) => Ok(table.put(&key, &value(edition)).await?),
                Way::Store(store) => store.commit(change(&key, edition)).await.map(drop),
                Way::Node(node) => node.commit(change(&key, edition)).await.map(drop),
            };
            match written {
                Ok(()) => self.writes += 1,
                // It lost too many races for the head. The time counts, and the write does not.
                Err(error) if error.kind() == ErrorKind::Unavailable => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self)
    }

    fn key(&self, edition: usize) -> String {
        key(self.index * KEYS_EACH + edition % KEYS_EACH)
    }

    /// Fails unless the store holds this writer's last write.
    async fn check(&self) -> Result<()> {
        let key = self.key(self.writes);
        let stored = match &self.way {
            Way::Bare(table) => edition(table.get(&key).await?.as_deref()),
            Way::Store(store) => edition(store.get(&key).await?.as_ref().map(Entry::value)),
            Way::Node(node) => edition(node.store().get(&key).await?.as_ref().map(Entry::value)),
        };
        ensure!(self.writes > 0 && stored? == self.writes, "the store does not hold a writer's last write");
        Ok(())
    }
}
