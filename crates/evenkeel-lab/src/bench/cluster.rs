//! Nodes that stand for separate servers.

use anyhow::{Context, Result};
use evenkeel::{Entry, Error, HintState, Node, Store};

use super::meter::{Counts, Delivery, Meter};
use crate::{Database, Kind, eventually};

/// Nodes on one namespace, each with its own connections and its own meter.
pub struct Cluster {
    pub nodes: Vec<Node>,
    pub meters: Vec<Meter>,
}

impl Cluster {
    /// Starts nodes on the namespace of `store`, and waits until they listen.
    pub async fn start(database: &Database, store: &Store, size: usize, delivery: Delivery) -> Result<Self> {
        let (mut nodes, mut meters) = (Vec::new(), Vec::new());
        for _ in 0..size {
            let meter = Meter::start(database).await?;
            let own = meter.wrap(&reopen(database, meter.url(), store).await?, delivery);
            nodes.push(Node::builder(own).start().await?);
            meters.push(meter);
        }
        listening(&nodes).await?;
        Ok(Self { nodes, meters })
    }

    /// The counts so far, of all nodes together.
    pub fn counts(&self) -> Counts {
        self.meters.iter().map(Meter::counts).sum()
    }
}

pub async fn open(database: &Database, namespace: &str) -> Result<Store> {
    Ok(Store::builder(&database.url()).namespace(namespace).open().await?)
}

/// The namespace of `store`, on new connections to `url`. A memory store has none, and is shared.
pub async fn reopen(database: &Database, url: &str, store: &Store) -> Result<Store> {
    if database.kind() == Kind::Memory {
        return Ok(store.clone());
    }
    Ok(Store::builder(url).namespace(store.namespace()).open().await?)
}

/// Starts nodes with no meter in their way, for benchmarks that measure time.
pub async fn start_direct(database: &Database, store: &Store, size: usize, hints: bool) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for _ in 0..size {
        nodes.push(Node::builder(reopen(database, &database.url(), store).await?).hints(hints).start().await?);
    }
    listening(&nodes).await?;
    Ok(nodes)
}

/// Waits until every node, unprompted, holds exactly the entries that the store does.
pub async fn check_equal(nodes: &[Node], store: &Store) -> Result<()> {
    let mut stored: Vec<Entry> = Vec::new();
    let keep = |entry| {
        stored.push(entry);
        Ok::<_, Error>(())
    };
    store.scan("", keep).await?;
    for node in nodes {
        let is_equal = async || node.snapshot().is_ok_and(|snapshot| snapshot.list("").eq(&stored));
        eventually("a node to equal the store", is_equal).await.context("the work was not done")?;
    }
    Ok(())
}

async fn listening(nodes: &[Node]) -> Result<()> {
    let is_listening = |node: &Node| matches!(node.status().hints, HintState::Working | HintState::Off);
    eventually("every subscription", async || nodes.iter().all(is_listening)).await
}
