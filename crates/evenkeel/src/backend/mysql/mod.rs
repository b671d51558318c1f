//! MySQL and MariaDB. Each request is one query of many statements, so it takes one round trip, and the server
//! finishes it whatever becomes of the client.

mod connection;
mod errors;
mod rows;
mod session;
mod setup;
mod sql;
mod track;

use mysql_async::Row;

use self::connection::Server;
pub(super) use self::setup::schema_sql;
use self::sql::{Hex, Statements, interval, transaction};
use super::faults::namespace_gone;
use super::pool::{Pool, answered};
use super::sql::{Columns, next_row, renewal, send_entries, set_up};
use super::*;

const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Mysql {
    pool: Pool<Server>,
    sql: Statements,
}

impl Mysql {
    pub(super) async fn open(rest: &str, namespace: &Namespace) -> Result<Self> {
        let pool = Pool::new(Server::new(rest)?);
        let id = pool.run(SET_UP_TIMEOUT, |session| async move { set_up(&*session, namespace).await }).await?;
        Ok(Self { pool, sql: Statements { id, name: namespace.name.clone() } })
    }

    async fn query(&self, sql: &str) -> Result<Vec<Row>> {
        self.pool.run(REQUEST_TIMEOUT, |session| async move { session.query(sql).await }).await
    }
}

impl Backend for Mysql {
    fn tracking(&self) -> Option<&dyn Tracking> {
        Some(self)
    }
}

#[async_trait]
impl History for Mysql {
    fn namespace(&self) -> Id {
        self.sql.id
    }

    async fn commit(&self, write: &Write) -> Result<Outcome> {
        let mut session = self.pool.take().await?;
        if let closed @ Err(_) = session.check_open().await {
            self.pool.finish(session, &closed);
            session = self.pool.take().await?;
        }
        let rows = answered(write.timeout, session.query(&self.sql.commit(write))).await;
        self.pool.finish(session, &rows);
        rows::outcome(self.sql.id, write.commit, rows?.first().ok_or_else(namespace_gone)?)
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        // The rows are read inside the pool, so that it drops a connection that has come to lead to a replica.
        self.pool
            .run(pull.timeout, |session| async move {
                let rows = session.query(&self.sql.pull(pull)).await?;
                let mut pulled = Pulled::new(rows::head(self.sql.id, rows.first())?);
                rows.into_iter().skip(1).try_for_each(|row| row.add_to(&mut pulled, pull))?;
                Ok(pulled)
            })
            .await
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        let session = self.pool.take().await?;
        let read = async {
            let (sql, mut connection) = (self.sql.scan(scan), session.connection().await);
            let mut rows = answered(scan.timeout, session.send(&mut connection, &sql)).await?;
            let head = rows::head(self.sql.id, next_row(&mut rows, scan.timeout).await?.as_ref())?;
            send_entries(head, rows, scan.timeout, batches).await
        };
        let scanned = read.await;
        self.pool.finish_scan(session, scanned)
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let rows = self.query(&self.sql.prune(older_than)).await?;
        rows.first().map(rows::check_stored_format).transpose()?;
        let row = rows.get(1).ok_or_else(namespace_gone)?;
        Ok(Pruned::new(row.number(0)?, row.number(1)?, row.number(2)?))
    }
}

#[async_trait]
impl Membership for Mysql {
    async fn join(&self, MemberRecord { id, sequence, lease, report }: &MemberRecord) -> Result<()> {
        let (ns, lease, report) = (self.sql.id, interval(*lease), Hex(report.as_bytes()));
        let sql = format!(
            "INSERT INTO evenkeel_fences VALUES ({id});
             INSERT INTO evenkeel_members VALUES ({id}, {ns}, {sequence}, UTC_TIMESTAMP(6) + {lease}, FALSE, {report});"
        );
        self.query(&transaction(&sql)).await.map(drop)
    }

    async fn renew(&self, MemberRecord { id, sequence, lease, report }: &MemberRecord) -> Result<Renewal> {
        let (ns, lease, report) = (self.sql.id, interval(*lease), Hex(report.as_bytes()));
        // A statement reads the clock before it waits for a lock, so the lock is taken by a statement of its own.
        let sql = format!(
            "SELECT COUNT(*) INTO @held FROM evenkeel_members WHERE id = {id} FOR UPDATE;
             SELECT MAX(is_evicted) INTO @is_evicted FROM evenkeel_members
             WHERE id = {id} AND namespace_id = {ns} AND sequence < {sequence} AND expires > UTC_TIMESTAMP(6);
             UPDATE evenkeel_members SET sequence = {sequence}, expires = UTC_TIMESTAMP(6) + {lease}, report = {report}
             WHERE id = {id} AND @is_evicted = 0;
             SELECT @is_evicted;"
        );
        Ok(renewal(self.query(&transaction(&sql)).await?.first().ok_or_else(namespace_gone)?.optional_number(0)?))
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        let left = "(TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), expires) + 999) DIV 1000";
        let rows = format!("evenkeel_members WHERE namespace_id = {}", self.sql.id);
        let sql = format!("SELECT id, sequence, {left}, is_evicted, report FROM {rows}");
        self.query(&sql).await?.iter().map(Row::member).collect()
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        let calls = members.iter().map(|(id, sequence)| format!("CALL evenkeel_remove({id}, {sequence});"));
        self.query(&transaction(&calls.collect::<String>())).await.map(drop)
    }

    async fn evict(&self, member: Id) -> Result<()> {
        self.query(&format!("UPDATE evenkeel_members SET is_evicted = TRUE WHERE id = {member}")).await.map(drop)
    }

    async fn request_reports(&self, revision: Revision) -> Result<()> {
        let ns = self.sql.id;
        let sql =
            format!("UPDATE evenkeel_namespaces SET roll_call = {revision} WHERE id = {ns} AND roll_call < {revision}");
        self.query(&sql).await.map(drop)
    }
}
