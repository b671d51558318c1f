//! The application's own connections, and its fenced transactions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::Fence;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, NoTls, Row};

const CONNECTIONS: usize = 8;

/// A small pool.
#[derive(Clone)]
pub struct Database(Arc<Pool>);

struct Pool {
    config: Config,
    idle: Mutex<Vec<Client>>,
    turns: Semaphore,
    lease: Duration,
}

/// What a transaction does to the rows with some ids.
pub enum Edit {
    Put(i64, String),
    Delete(i64),
    /// Makes the index match the table for these ids. It is safe to repeat, and in any order.
    Reindex(Vec<i64>),
    Enqueue {
        bucket: i32,
        id: i64,
    },
    Dequeue(Vec<i64>),
    ClearIndex,
}

impl Database {
    pub async fn open(url: &str, lease: Duration) -> Result<Self> {
        let mut config: Config = url.parse().ok().context("this example needs --store postgres://…")?;
        // A server that freezes after passing its fence holds up every settle until its transaction is ended for it.
        config.options(format!("-c idle_in_transaction_session_timeout={}", lease.as_millis()));
        let pool = Pool { config, idle: Mutex::default(), turns: Semaphore::new(CONNECTIONS), lease };
        pool.connection().await?.batch_execute(include_str!("schema.sql")).await?;
        Ok(Self(Arc::new(pool)))
    }

    pub async fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let _turn = self.0.turns.acquire().await?;
        let client = self.0.connection().await?;
        let rows = client.query(sql, parameters).await?;
        self.0.idle.lock().push(client);
        Ok(rows)
    }

    /// Makes the edits in one transaction, which commits only if the pin or claim behind `fence` still stands.
    pub async fn commit(&self, edits: Vec<Edit>, fence: Fence) -> Result<()> {
        let pool = self.0.clone();
        // A task of its own: a caller that is cancelled must not drop the fence while the commit is on its way.
        tokio::spawn(async move { pool.commit(&edits, &fence).await }).await?
    }
}

impl Pool {
    async fn connection(&self) -> Result<Client> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|client| !client.is_closed());
        if let Some(client) = idle {
            return Ok(client);
        }
        let (client, connection) = self.config.connect(NoTls).await.context("cannot connect to PostgreSQL")?;
        tokio::spawn(connection);
        Ok(client)
    }

    async fn commit(&self, edits: &[Edit], fence: &Fence) -> Result<()> {
        let turn = self.turns.acquire().await?;
        let mut client = self.connection().await?;
        let transaction = client.transaction().await?;
        for edit in edits {
            edit.apply(transaction.client()).await?;
        }
        transaction.batch_execute(&fence.sql()?).await?;
        if let Err(error) = transaction.commit().await {
            // With no answer from the server the commit may yet land, so the fence is kept for as long as it can.
            if error.as_db_error().is_none() {
                drop(turn);
                tokio::time::sleep(self.lease).await;
            }
            return Err(error.into());
        }
        self.idle.lock().push(client);
        Ok(())
    }
}

impl Edit {
    async fn apply(&self, client: &Client) -> Result<u64, tokio_postgres::Error> {
        match self {
            Self::Put(id, city) => {
                let sql = "INSERT INTO people VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET city = $2";
                client.execute(sql, &[id, city]).await
            }
            Self::Delete(id) => client.execute("DELETE FROM people WHERE id = $1", &[id]).await,
            Self::Reindex(ids) => {
                // Whoever has the lock last reads the newest row. Locks are taken in order, so none deadlock.
                let lock = "SELECT pg_advisory_xact_lock(id) FROM (SELECT unnest($1::bigint[]) id ORDER BY 1) ids";
                client.execute(lock, &[ids]).await?;
                client.execute("DELETE FROM people_by_city WHERE id = ANY($1)", &[ids]).await?;
                client
                    .execute("INSERT INTO people_by_city SELECT city, id FROM people WHERE id = ANY($1)", &[ids])
                    .await
            }
            Self::Enqueue { bucket, id } => {
                client.execute("INSERT INTO index_queue (bucket, id) VALUES ($1, $2)", &[bucket, id]).await
            }
            Self::Dequeue(places) => client.execute("DELETE FROM index_queue WHERE place = ANY($1)", &[places]).await,
            Self::ClearIndex => client.execute("DELETE FROM people_by_city", &[]).await,
        }
    }
}
