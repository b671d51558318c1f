//! One connection: sending a query, reading its rows, and hanging up.

use std::sync::Once;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::stream::{BoxStream, StreamExt, TryStreamExt, try_unfold};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, QueryResult, Row, TextProtocol};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::errors::error;
use super::rows::{check_writable, replica};
use crate::backend::REQUEST_TIMEOUT;
use crate::backend::address::Endpoint;
use crate::backend::faults::lost;
use crate::backend::pool::answered;
use crate::backend::pool::stranded::{Stranded, Tag};
use crate::backend::sql::Columns;
use crate::model::{Error, Result};

/// Everything that our statements would otherwise take from the server's configuration. READ COMMITTED locks no gaps.
const SETTINGS: &str = "
    SET NAMES utf8mb4;
    SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', autocommit = 1,
        completion_type = 0, sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = 18446744073709551615,
        innodb_lock_wait_timeout = 2, lock_wait_timeout = 2;
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SELECT @@read_only, @@innodb_read_only, @@max_allowed_packet;
    SHOW VARIABLES
        WHERE Variable_name IN ('tx_read_only', 'transaction_read_only', 'wsrep_on', 'group_replication_group_name')";

/// The state with which `evenkeel_proceed` ends a query, once it has rolled back.
const STOPPED: &str = "EK002";

/// A connection that was used this recently is taken to be open.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub(super) struct Session {
    /// `None` only while the session is being dropped.
    connection: Mutex<Option<Conn>>,
    packet_limit: usize,
    last_used: parking_lot::Mutex<Instant>,
    /// `None` behind a proxy that shares sessions, which are not ours to end.
    tag: Option<Tag>,
}

type Rows<'a> = BoxStream<'a, Result<Row>>;

impl Session {
    pub(super) async fn start(connection: Conn, endpoint: &Endpoint, stranded: &Stranded) -> Result<Self> {
        let id = connection.id();
        let (connection, last_used) = (Mutex::new(Some(connection)), Instant::now().into());
        let mut session = Self { connection, packet_limit: usize::MAX, last_used, tag: None };
        let rows = session.query(SETTINGS).await?;
        let (row, variables) = rows.split_first().ok_or_else(|| lost("the server did not tell its settings"))?;
        check_writable(row)?;
        session.packet_limit = row.number(2)? as usize;
        for variable in variables {
            match (variable.text(0)?, variable.text(1).unwrap_or_default()) {
                (_, "" | "OFF") => {}
                ("wsrep_on", _) => session.wait_for_cluster("wsrep_sync_wait = 7, wsrep_dirty_reads = 0").await?,
                ("group_replication_group_name", _) => {
                    session.wait_for_cluster("group_replication_consistency = 'BEFORE'").await?;
                }
                _ => return Err(replica()),
            }
        }
        if let Err(error) = session.end_stranded(id, endpoint, stranded).await {
            tracing::debug!(%error, "could not end the sessions that were given up");
        }
        Ok(session)
    }

    /// Every writable node of a cluster looks like the primary, but may not have applied the others' commits yet.
    async fn wait_for_cluster(&self, settings: &str) -> Result<()> {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!(
                "the database is a node of a cluster; reads wait for it to catch up, but leases go by each node's own \
                 clock and fences by its own locks, so send all clients to one node at a time"
            );
        });
        self.query(&format!("SET SESSION {settings}")).await.map(drop)
    }

    /// Also learns how to name this session. The server uses ids again after a restart, so the client's port is added.
    async fn end_stranded(&mut self, id: u32, endpoint: &Endpoint, stranded: &Stranded) -> Result<()> {
        let sessions = stranded.on(endpoint);
        let others: String = sessions.iter().map(|session| format!(" OR {}", session.identity)).collect();
        // A proxy that shares sessions greets its clients with ids of its own.
        let sql = format!(
            "SELECT id, id = CONNECTION_ID(), HEX(host) FROM information_schema.processlist
             WHERE host LIKE '%:%' AND (id = {id} AND id = CONNECTION_ID(){others})"
        );
        for row in self.query(&sql).await? {
            let id = row.number(0)?;
            if row.number(1)? == 1 {
                self.tag = Some(stranded.tag(endpoint, format!("id = {id} AND HEX(host) = '{}'", row.text(2)?)));
            } else {
                // This fails if the session has just ended by itself.
                let _ = self.query(&format!("KILL {id}")).await;
            }
        }
        stranded.forget(&sessions);
        Ok(())
    }

    pub(super) async fn query(&self, sql: &str) -> Result<Vec<Row>> {
        self.send(&mut *self.connection().await, sql).await?.try_collect().await
    }

    /// The first column of the first row, if there is one.
    pub(super) async fn number(&self, sql: &str) -> Result<Option<i64>> {
        self.query(sql).await?.first().map_or(Ok(None), |row| row.optional_number(0))
    }

    pub(super) async fn connection(&self) -> tokio::sync::MutexGuard<'_, Option<Conn>> {
        *self.last_used.lock() = Instant::now();
        self.connection.lock().await
    }

    /// Gives the rows of all the query's statements, in order.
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
        let result = connection.query_iter(sql).await.map_err(error)?;
        Ok(try_unfold(result, |mut result| async { Ok(next_row(&mut result).await?.map(|row| (row, result))) }).boxed())
    }

    /// The driver does not notice that the server has hung up. A commit sent then would be in doubt for no reason.
    pub(super) async fn check_open(&self) -> Result<()> {
        if self.last_used.lock().elapsed() < TRUSTED_FOR {
            return Ok(());
        }
        answered(REQUEST_TIMEOUT, self.query("DO 0")).await.map(drop)
    }
}

async fn next_row(result: &mut QueryResult<'_, 'static, TextProtocol>) -> Result<Option<Row>> {
    loop {
        // The driver calls the result empty while it still holds the last statement's error, so ask once more.
        let is_last = result.is_empty();
        match result.next().await {
            Ok(None) if !is_last => {}
            Err(mysql_async::Error::Server(stop)) if stop.state == STOPPED => return Ok(None),
            row => return row.map_err(error),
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
