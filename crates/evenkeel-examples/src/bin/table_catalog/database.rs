//! The service's own connections. Put your usual pool, with TLS, in their place.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_examples::Failure;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error, NoTls};

pub struct Database {
    config: Config,
    connections: [Mutex<Option<Client>>; 4],
    turn: AtomicUsize,
}

impl Database {
    /// Connects, and creates the tables that are missing.
    pub async fn open(url: &str) -> Result<Self> {
        ensure!(url.starts_with("postgres"), "this example needs PostgreSQL; pass --store postgres://…");
        let mut config: Config = url.parse().context("--store is not a URL that tokio-postgres can read")?;
        config.connect_timeout(Duration::from_secs(5));
        let database = Self { config, connections: Default::default(), turn: AtomicUsize::new(0) };
        database.connection().await?.batch_execute(include_str!("schema.sql")).await?;
        Ok(database)
    }

    /// A connection for the caller alone. One that has closed is replaced.
    pub async fn connection(&self) -> Result<MappedMutexGuard<'_, Client>, Error> {
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let mut slot = self.connections[turn % self.connections.len()].lock().await;
        let client = match slot.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => {
                let (client, connection) = self.config.connect(NoTls).await?;
                tokio::spawn(connection);
                client
            }
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(client)))
    }
}

pub fn failure(error: Error) -> Failure {
    match error.code() {
        Some(&SqlState::UNIQUE_VIOLATION) => Failure::conflict("that name is taken; choose another"),
        Some(&SqlState::CHARACTER_NOT_IN_REPERTOIRE) => Failure::invalid("text cannot hold a NUL; remove it"),
        _ => {
            tracing::warn!(?error, "a statement failed");
            Failure::unavailable("the database did not confirm the request; read to see whether it took effect")
        }
    }
}
