//! One connection: sending a query, reading its rows, and hanging up.

use std::time::Duration;

use futures_util::FutureExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, QueryResult, Row, TextProtocol};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::errors::error;
use super::rows::{check_writable, number};
use crate::backend::PATIENCE;
use crate::backend::faults::lost;
use crate::backend::pool::answered;
use crate::error::{Error, Result};

/// Everything that our statements would otherwise take from the server's configuration. READ COMMITTED locks no gaps.
const SETTINGS: &str = "
    SET NAMES utf8mb4;
    SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', autocommit = 1,
        completion_type = 0, sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615,
        innodb_lock_wait_timeout = 2, lock_wait_timeout = 2;
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT @@read_only, @@innodb_read_only, @@max_allowed_packet";

/// The state with which `evenkeel_proceed` ends a query, once it has rolled back.
const STOPPED: &str = "EK002";

/// A connection that was used this recently is taken to be open.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub(super) struct Session {
    /// `None` only while the session is being dropped.
    connection: Mutex<Option<Conn>>,
    packet_limit: usize,
    last_used: parking_lot::Mutex<Instant>,
}

/// The rows of all the statements of a query, in order.
pub(super) struct Rows<'a>(QueryResult<'a, 'static, TextProtocol>);

impl Session {
    pub(super) async fn start(connection: Conn) -> Result<Self> {
        let (connection, last_used) = (Mutex::new(Some(connection)), Instant::now().into());
        let mut session = Self { connection, packet_limit: usize::MAX, last_used };
        let rows = session.query(SETTINGS).await?;
        let row = rows.first().ok_or_else(|| lost("the server did not tell its settings"))?;
        check_writable(row)?;
        session.packet_limit = number(row, 2)? as usize;
        Ok(session)
    }

    pub(super) async fn query(&self, sql: &str) -> Result<Vec<Row>> {
        let mut connection = self.connection().await;
        let (mut rows, mut all) = (self.send(&mut connection, sql).await?, Vec::new());
        while let Some(row) = rows.next().await? {
            all.push(row);
        }
        Ok(all)
    }

    pub(super) async fn connection(&self) -> tokio::sync::MutexGuard<'_, Option<Conn>> {
        *self.last_used.lock() = Instant::now();
        self.connection.lock().await
    }

    pub(super) async fn send<'a>(&self, connection: &'a mut Option<Conn>, sql: &'a str) -> Result<Rows<'a>> {
        // The packet also holds the command's code. The server would answer a larger one by hanging up.
        let (size, limit) = (sql.len() + 1, self.packet_limit);
        if size >= limit {
            return Err(Error::too_large(format!(
                "the request takes {size} bytes as SQL, and the server's max_allowed_packet is {limit}; split the \
                 commit, or raise that limit"
            )));
        }
        let connection = connection.as_mut().ok_or_else(|| lost("it was closed"))?;
        connection.query_iter(sql).await.map(Rows).map_err(error)
    }

    /// The driver does not notice that the server has hung up. A commit sent then would be in doubt for no reason.
    pub(super) async fn check_open(&self) -> Result<()> {
        if self.last_used.lock().elapsed() < TRUSTED_FOR {
            return Ok(());
        }
        answered(PATIENCE, self.query("DO 0")).await.map(drop)
    }
}

impl Rows<'_> {
    pub(super) async fn next(&mut self) -> Result<Option<Row>> {
        loop {
            // The driver calls the result empty while it still holds the last statement's error, so ask once more.
            let is_last = self.0.is_empty();
            match self.0.next().await {
                Ok(None) if !is_last => {}
                Err(mysql_async::Error::Server(stop)) if stop.state == STOPPED => return Ok(None),
                row => return row.map_err(error),
            }
        }
    }
}

impl Drop for Session {
    /// Left to itself the driver would read every outstanding row first, and wait for ever if none came. This says
    /// goodbye if that takes no waiting, and closes the socket either way.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.get_mut().take() {
            // Off the runtime, where the driver has nowhere to start a task that goes on reading.
            let _ = std::thread::Builder::new().spawn(|| drop(connection.disconnect().now_or_never()));
        }
    }
}
