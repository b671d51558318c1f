//! MySQL and MariaDB. Each request is one query of many statements, so it takes one round trip, and the server
//! finishes it whatever becomes of the client.

mod connection;
mod errors;
mod rows;
mod session;
mod setup;
mod sql;
mod track;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, StreamExt};
use mysql_async::Row;
use tokio::sync::mpsc;

use self::connection::Server;
use self::rows::{number, optional_number};
use self::session::Session;
pub(super) use self::setup::schema_sql;
use self::sql::{Statements, transaction};
use super::faults::namespace_gone;
use super::pool::{Batch, Pool, answered};
use super::*;

const SET_UP_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Mysql {
    pool: Pool<Server>,
    sql: Statements,
}

impl Mysql {
    pub(super) async fn open(rest: &str, namespace: &Namespace) -> Result<Self> {
        let pool = Pool::new(Server::new(rest)?);
        let id = pool.run(SET_UP_PATIENCE, |session| async move { setup::set_up(&session, namespace).await }).await?;
        Ok(Self { pool, sql: Statements { id, name: namespace.name.clone() } })
    }

    async fn query(&self, sql: &str) -> Result<Vec<Row>> {
        self.pool.run(PATIENCE, |session| async move { session.query(sql).await }).await
    }

    /// Returns the head, and whether every row was read.
    async fn stream(&self, session: &Session, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<(Head, bool)> {
        let (sql, mut connection) = (self.sql.scan(scan), session.connection().await);
        let mut rows = answered(scan.patience, session.send(&mut connection, &sql)).await?;
        let head = rows::head(self.sql.id, answered(scan.patience, rows.next()).await?.as_ref())?;
        let mut batch = Batch::default();
        loop {
            // Most rows have arrived already, and need no timer.
            let mut next = std::pin::pin!(rows.next());
            let row = match next.as_mut().now_or_never() {
                Some(row) => row?,
                None => answered(scan.patience, next).await?,
            };
            let Some(row) = row else { break };
            if let Some(full) = batch.push(rows::entry(self.sql.id, &row)?)
                && batches.send(full).await.is_err()
            {
                return Ok((head, false));
            }
        }
        let _ = batches.send(batch.rest()).await;
        Ok((head, true))
    }
}

#[async_trait]
impl Backend for Mysql {
    fn namespace(&self) -> Id {
        self.sql.id
    }

    fn hints(&self) -> Hints {
        Hints::None
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }

    async fn commit(&self, write: &Write) -> Result<Outcome> {
        let mut session = self.pool.take().await?;
        if let closed @ Err(_) = session.check_open().await {
            self.pool.finish(session, &closed);
            session = self.pool.take().await?;
        }
        let rows = answered(write.patience, session.query(&self.sql.commit(write))).await;
        self.pool.finish(session, &rows);
        rows::outcome(self.sql.id, write.commit, rows?.first().ok_or_else(namespace_gone)?)
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        // The rows are read inside the pool, so that it drops a connection that has come to lead to a replica.
        self.pool
            .run(pull.patience, |session| async move {
                let rows = session.query(&self.sql.pull(pull)).await?;
                let mut pulled = Pulled::new(rows::head(self.sql.id, rows.first())?);
                rows.into_iter().skip(1).try_for_each(|row| rows::add_to(&mut pulled, &row))?;
                Ok(pulled)
            })
            .await
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        let session = self.pool.take().await?;
        let result = self.stream(&session, scan, batches).await;
        // A session that is still receiving rows is closed.
        if !matches!(result, Ok((_, false))) {
            self.pool.finish(session, &result);
        }
        Ok(result?.0)
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let rows = self.query(&self.sql.prune(older_than)).await?;
        rows.first().map(rows::check_stored_format).transpose()?;
        let row = rows.get(1).ok_or_else(namespace_gone)?;
        Ok(Pruned::new(number(row, 0)?, number(row, 1)?, number(row, 2)?))
    }

    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        self.query(&self.sql.inbox(up_to, limit)).await?.iter().map(rows::inbox_row).collect()
    }

    /// Nothing carries a signal here, so each is lost, as any may be.
    async fn send(&self, _: Signal) -> Result<()> {
        Ok(())
    }

    async fn subscribe(&self, _: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        Ok(stream::pending().boxed())
    }

    async fn join(&self, record: &MemberRecord) -> Result<()> {
        self.query(&self.sql.join(record)).await.map(drop)
    }

    async fn renew(&self, record: &MemberRecord) -> Result<Renewal> {
        let rows = self.query(&self.sql.renew(record)).await?;
        Ok(match optional_number(rows.first().ok_or_else(namespace_gone)?, 0)? {
            None => Renewal::Lost,
            Some(0) => Renewal::Renewed,
            Some(_) => Renewal::Evicted,
        })
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        self.query(&self.sql.members()).await?.iter().map(rows::member).collect()
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        let calls = members.iter().map(|(id, sequence)| format!("CALL evenkeel_remove({id}, {sequence});"));
        self.query(&transaction(&calls.collect::<String>())).await.map(drop)
    }

    async fn evict(&self, member: Id) -> Result<()> {
        self.query(&format!("UPDATE evenkeel_members SET is_evicted = TRUE WHERE id = {member}")).await.map(drop)
    }

    async fn call_roll(&self, revision: Revision) -> Result<()> {
        let ns = self.sql.id;
        let sql =
            format!("UPDATE evenkeel_namespaces SET roll_call = {revision} WHERE id = {ns} AND roll_call < {revision}");
        self.query(&sql).await.map(drop)
    }
}
