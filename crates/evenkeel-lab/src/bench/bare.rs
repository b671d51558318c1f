//! A table of keys and values with nothing of Evenkeel's: the floor, and what the rivals are built on.

mod etcd;
mod mysql;
mod pd;
mod postgres;
mod sqlite;
mod zookeeper;

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;

use super::catalog::value;
use super::meter::Tally;
use crate::Kind;

/// One connection to one table, with prepared statements. Each call is one request.
#[async_trait]
pub trait Bare: Send + Sync {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()>;

    /// Gives up to [`BATCH`] new keys the same value.
    async fn insert(&self, keys: &[String], value: &[u8]) -> Result<()> {
        try_join_all(keys.iter().map(|key| self.put(key, value))).await.map(drop)
    }

    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;

    /// Visits every row under a prefix, in key order.
    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()>;

    /// Sends a message to all who listen on this table, where the store [has messages](has_messages).
    async fn notify(&self, _message: &str) -> Result<()> {
        bail!("this store has no messages")
    }

    /// The messages that are sent from now on, over another connection.
    async fn listen(&self) -> Result<Messages> {
        bail!("this store has no messages")
    }
}

pub type Visit<'a> = &'a mut (dyn FnMut(&str, &[u8]) + Send);
pub type Messages = BoxStream<'static, Result<String>>;

const BATCH: usize = 1000;

pub fn has_messages(kind: Kind) -> bool {
    kind == Kind::Postgres || kind.has_members()
}

/// Connects to a table, and creates it if it is missing. Its name is one of the benchmarks' own.
pub async fn connect(url: &str, table: &str) -> Result<Box<dyn Bare>> {
    connect_counted(url, table, Tally::default()).await
}

/// Like [`connect`]. SQLite, which no proxy can watch, counts in `tally`.
pub async fn connect_counted(url: &str, table: &str, tally: Tally) -> Result<Box<dyn Bare>> {
    Ok(match url.split_once(':') {
        Some(("postgres", _)) => Box::new(postgres::Table::connect(url, table).await?),
        Some(("mysql", _)) => Box::new(mysql::Table::connect(url, table).await?),
        Some(("etcd", address)) => Box::new(etcd::Table::connect(&format!("http:{address}"), table).await?),
        Some(("zookeeper", address)) => {
            Box::new(zookeeper::Table::connect(address.trim_start_matches('/'), table).await?)
        }
        Some(("pd", address)) => Box::new(pd::Table::connect(address.trim_start_matches('/').parse()?, table).await?),
        Some(("sqlite", path)) => Box::new(sqlite::Table::open(path, table, tally)?),
        _ => bail!("a bare table needs a database; choose another store"),
    })
}

/// Writes edition 0 of these keys.
pub async fn seed(table: &dyn Bare, keys: &[String]) -> Result<()> {
    for keys in keys.chunks(BATCH) {
        table.insert(keys, &value(0)).await?;
    }
    Ok(())
}

/// Sorts after every key under `prefix`, as the benchmarks' keys are printable ASCII.
fn end_of(prefix: &str) -> String {
    format!("{prefix}\x7f")
}
