//! Connections that are kept while they work, and the deadline on every request.

#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(super) mod stranded;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::faults::overdue;
use crate::model::{Detail, Entry, Result};

/// With its subscription, an idle node then holds three connections at most.
const KEPT_WHEN_IDLE: usize = 2;
const LINGER: Duration = Duration::from_millis(500);

#[async_trait]
pub(super) trait Connector: Send + Sync + 'static {
    type Connection: Send + Sync + 'static;

    async fn connect(&self) -> Result<Self::Connection>;

    /// A check that sends nothing.
    fn is_usable(&self, connection: &Self::Connection) -> bool;
}

/// Makes a connection whenever none is idle. The callers are bounded, so a node's pulls never queue here.
pub(super) struct Pool<C: Connector> {
    pub(super) connector: C,
    /// The most recently used is last.
    idle: Mutex<Vec<(Instant, Arc<C::Connection>)>>,
}

impl<C: Connector> Pool<C> {
    pub(super) fn new(connector: C) -> Self {
        Self { connector, idle: Mutex::default() }
    }

    /// Runs one request, with sole use of a connection.
    pub(super) async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        timeout: Duration,
        request: impl FnOnce(Arc<C::Connection>) -> F,
    ) -> Result<T> {
        let connection = self.take().await?;
        let result = answered(timeout, request(connection.clone())).await;
        self.finish(connection, &result);
        result
    }

    /// A connection for a request that keeps its own deadlines. Dropping it, in place of `finish`, closes it.
    pub(super) async fn take(&self) -> Result<Arc<C::Connection>> {
        loop {
            let Some((_, connection)) = self.idle.lock().pop() else { break };
            if self.connector.is_usable(&connection) {
                return Ok(connection);
            }
        }
        Ok(Arc::new(self.connector.connect().await?))
    }

    pub(super) fn finish<T>(&self, connection: Arc<C::Connection>, result: &Result<T>) {
        let mut idle = self.idle.lock();
        match result {
            Ok(_) => {
                let now = Instant::now();
                idle.push((now, connection));
                while idle.len() > KEPT_WHEN_IDLE && now - idle[0].0 > LINGER {
                    idle.remove(0);
                }
            }
            Err(error) if *error.detail() == Detail::Busy => {}
            // The idle connections lead to the same server, so finding out one by one would only slow recovery.
            Err(_) => idle.clear(),
        }
    }
}

/// Gives up on a reply that does not come, which is how a half-open connection is noticed.
pub(super) async fn answered<T>(timeout: Duration, reply: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(timeout, reply).await.unwrap_or_else(|_| Err(overdue(timeout)))
}

/// Gathers a scan's entries into batches of bounded size.
#[derive(Default)]
pub(super) struct Batch {
    entries: Vec<Entry>,
    bytes: usize,
}

impl Batch {
    /// Adds an entry, and returns the batch if that fills it.
    pub(super) fn push(&mut self, entry: Entry) -> Option<Vec<Entry>> {
        self.bytes += entry.value().len();
        self.entries.push(entry);
        (self.entries.len() >= 1024 || self.bytes >= 1 << 20).then(|| std::mem::take(self).entries)
    }

    pub(super) fn rest(self) -> Vec<Entry> {
        self.entries
    }
}
