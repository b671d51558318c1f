//! How long it takes to know that every node has a change.

use std::time::Instant;

use anyhow::{Result, ensure};
use evenkeel::{Node, Store};

use super::catalog::{ENTRIES, change, edition_on, key, seed, shuffled_keys};
use super::cluster::{check_equal, open, start_direct};
use super::propagate::{Pair, pause};
use super::report::{Limit, Report};
use super::timing::{alternate, milliseconds_since};
use crate::{Database, Kind};

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let mut pair = Pair::start(database).await?;
    let mut groups = [
        Group::start(database, 10, true).await?,
        Group::start(database, 2, true).await?,
        Group::start(database, 2, false).await?,
    ];
    let [one_peer, ten, two, unhinted] = alternate(report.sized(11, 51), async |contender| match contender {
        0 => pair.propagate().await,
        group => groups[group - 1].settle().await,
    })
    .await?;
    pair.check().await?;
    for group in &groups {
        check_equal(&group.nodes, &group.store).await?;
    }

    report.table("From sending a commit", &["ms"]);
    report.row("to one peer holding it", &[one_peer]);
    report.row("to settled on 10 nodes", &[ten]);
    report.row("to settled on 2 nodes", &[two]);
    report.row("to settled on 2 nodes with no hints", &[unhinted]);
    if database.kind() == Kind::Sqlite {
        report.target_on(&[Kind::Sqlite], "2 nodes, ms", two, Limit::AtMost(50.0));
    }
    report.target_on(&[Kind::Postgres, Kind::Sqlite], "2 nodes with no hints, ms", unhinted, Limit::AtMost(500.0));
    report.target_on(&[Kind::Postgres, Kind::Etcd], "10 nodes / one peer", ten / one_peer, Limit::AtMost(10.0));
    Ok(())
}

/// Healthy nodes on a namespace of their own. The first writes and settles.
struct Group {
    store: Store,
    nodes: Vec<Node>,
    edition: usize,
}

impl Group {
    async fn start(database: &Database, size: usize, hints: bool) -> Result<Self> {
        let store = open(database, &format!("settle_{size}_{hints}")).await?;
        seed(&store, &shuffled_keys(ENTRIES)).await?;
        Ok(Self { nodes: start_direct(database, &store, size, hints).await?, store, edition: 0 })
    }

    /// Milliseconds from sending a commit until its settle returns.
    async fn settle(&mut self) -> Result<f64> {
        self.edition += 1;
        let (writer, commit) = (self.nodes[0].clone(), change(&key(0), self.edition));
        let timed = async move {
            pause().await;
            let sent = Instant::now();
            let version = writer.store().commit(commit).await?;
            writer.settle(version).await?;
            anyhow::Ok(milliseconds_since(sent))
        };
        let elapsed = tokio::spawn(timed).await??;
        for node in &self.nodes {
            ensure!(edition_on(node, &key(0))? == self.edition, "settle returned before a node had the change");
        }
        Ok(elapsed)
    }
}
