//! What a storm asks of every contender, and how each is started.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use evenkeel::{Entry, Error, Node, Store};

use super::{Case, Contender, Storm, rivals};
use crate::Database;
use crate::bench::bare::{self, Bare};
use crate::bench::catalog::{self, GRAPH, change, edition, key};
use crate::bench::cluster::{Cluster, open};
use crate::bench::meter::Meter;

/// One server's way of keeping the catalog. Elements go by number, and a read gives the value's edition.
#[async_trait]
pub trait Server: Send + Sync {
    async fn read(&self, element: usize) -> Result<usize>;

    /// What a read would give without asking the store, or `None` if it would ask. This changes nothing.
    fn held(&self, element: usize) -> Result<Option<usize>>;

    async fn write(&self, element: usize, edition: usize) -> Result<()>;

    /// Does the server's background work. It ends only with an error.
    async fn follow(&self) -> Result<()> {
        std::future::pending().await
    }
}

/// One contender's servers, each with the whole catalog in memory.
pub struct Servers {
    pub all: Vec<Arc<dyn Server>>,
    pub meters: Vec<Meter>,
    source: Source,
}

/// A way to the data that no meter sees.
enum Source {
    Store(Store),
    Table(Box<dyn Bare>),
}

impl Servers {
    pub async fn start(database: &Database, storm: Storm, contender: Contender, case: Case) -> Result<Self> {
        let name = format!("{contender:?}_{case:?}").to_lowercase();
        let keys: Vec<_> = (0..storm.entries).map(key).collect();
        if contender == Contender::Evenkeel {
            let store = open(database, &name).await?;
            catalog::seed(&store, &keys).await?;
            let Cluster { nodes, meters } = Cluster::start(database, &store, storm.nodes, case.delivery()).await?;
            let all = nodes.into_iter().map(|node| Arc::new(node) as _).collect();
            return Ok(Self { all, meters, source: Source::Store(store) });
        }
        let source = bare::connect(&database.url(), &name).await?;
        bare::seed(&*source, &keys).await?;
        let (mut all, mut meters) = (Vec::new(), Vec::new());
        for index in 0..storm.nodes {
            let meter = Meter::start(database).await?;
            let table = bare::connect_counted(meter.url(), &name, meter.tally()).await?;
            let setting = rivals::Setting {
                phase: (index as f64 + 0.5) / storm.nodes as f64,
                has_messages: bare::has_messages(database.kind()),
                delivery: case.delivery(),
                tally: meter.tally(),
            };
            all.push(rivals::start(contender, table, setting).await?);
            meters.push(meter);
        }
        Ok(Self { all, meters, source: Source::Table(source) })
    }

    /// Each element's edition in the store.
    pub async fn stored(&self) -> Result<Vec<usize>> {
        match &self.source {
            Source::Table(table) => editions(&**table).await,
            Source::Store(store) => {
                let mut editions = Vec::new();
                let keep = |entry: Entry| {
                    editions.push(edition(Some(entry.value())));
                    Ok::<_, Error>(())
                };
                store.scan(GRAPH, keep).await?;
                editions.into_iter().collect()
            }
        }
    }
}

/// Reads every element's edition, in one request.
pub async fn editions(table: &dyn Bare) -> Result<Vec<usize>> {
    let mut editions = Vec::new();
    table.scan(GRAPH, &mut |_, value| editions.push(edition(Some(value)))).await?;
    editions.into_iter().collect()
}

#[async_trait]
impl Server for Node {
    async fn read(&self, element: usize) -> Result<usize> {
        catalog::edition_on(self, &key(element))
    }

    fn held(&self, element: usize) -> Result<Option<usize>> {
        catalog::edition_on(self, &key(element)).map(Some)
    }

    async fn write(&self, element: usize, edition: usize) -> Result<()> {
        Ok(self.commit(change(&key(element), edition)).await.map(drop)?)
    }
}
