//! SQLite: many processes on one file.

mod file;
mod queries;
mod track;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream, StreamExt};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::{Mutex, mpsc};

use self::file::{DatabaseFile, OpenFile};
use self::queries::{Done, Failure, Queries};
use super::faults::{busy, lost};
use super::pool::{Connector, Pool};
use super::*;

pub(super) const SCHEMA: &str = include_str!("schema.sql");

/// How often a subscription asks whether the file has changed. Each asking takes microseconds.
const WATCH_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Sqlite {
    pool: Arc<Pool<DatabaseFile>>,
    namespace: Id,
    /// This process's writers queue here, in order, and so do not race each other for the file's lock.
    turn_to_write: Mutex<()>,
}

impl Sqlite {
    pub(super) async fn open(rest: &str, namespace: &Namespace) -> Result<Self> {
        let pool = Arc::new(Pool::new(DatabaseFile::new(rest)?));
        let namespace = namespace.clone();
        // This connection is not kept: it may be older than the file and its log, and so not know their identity.
        let connection = pool.take().await?;
        let namespace = blocking(&pool, connection, move |connection| queries::set_up(connection, &namespace)).await?;
        pool.connector.may_create.store(false, Ordering::Relaxed);
        Ok(Self { pool, namespace, turn_to_write: Mutex::new(()) })
    }

    async fn transaction<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        patience: Duration,
        work: impl FnOnce(&Queries) -> Done<T> + Send + 'static,
    ) -> Result<T> {
        let namespace = self.namespace;
        let in_transaction = move |connection: &mut Connection| {
            let transaction = connection.transaction_with_behavior(behavior)?;
            let output = work(&Queries { connection: &transaction, namespace })?;
            transaction.commit()?;
            Ok(output)
        };
        self.pool.run(patience, |open| blocking(&self.pool, open, in_transaction)).await
    }

    async fn read<T: Send + 'static>(&self, work: impl FnOnce(&Queries) -> Done<T> + Send + 'static) -> Result<T> {
        // Nothing can block a reader, and there is no connection to go half-open.
        self.transaction(TransactionBehavior::Deferred, Duration::MAX, work).await
    }

    async fn write<T: Send + 'static>(&self, work: impl FnOnce(&Queries) -> Done<T> + Send + 'static) -> Result<T> {
        let _turn = tokio::time::timeout(PATIENCE, self.turn_to_write.lock()).await.map_err(|_| {
            busy("earlier writes are still waiting for the file; a process frozen inside a write blocks all writers")
        })?;
        // The wait for the file's lock has its own limit.
        self.transaction(TransactionBehavior::Immediate, Duration::MAX, work).await
    }
}

async fn blocking<T: Send + 'static>(
    pool: &Pool<DatabaseFile>,
    open: Arc<OpenFile>,
    work: impl FnOnce(&mut Connection) -> Done<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(move || work(&mut open.connection.lock())).await.map_err(lost)?;
    done.map_err(|failure| match failure {
        Failure::Sqlite(error) => pool.connector.error(error),
        Failure::Other(error) => error,
    })
}

#[async_trait]
impl Backend for Sqlite {
    fn namespace(&self) -> Id {
        self.namespace
    }

    fn hints(&self) -> Hints {
        Hints::Observed
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }

    async fn commit(&self, write: &Write) -> Result<Outcome> {
        let write = write.clone();
        self.write(move |queries| queries.commit(&write)).await
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        let pull = pull.clone();
        self.read(move |queries| queries.pull(&pull)).await
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        let scan = scan.clone();
        self.read(move |queries| queries.scan(&scan, &batches)).await
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        self.write(move |queries| queries.prune(older_than)).await
    }

    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>> {
        self.read(move |queries| queries.inbox(up_to, limit)).await
    }

    async fn send(&self, _: Signal) -> Result<()> {
        Ok(())
    }

    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        let open = Arc::new(self.pool.connector.connect().await?);
        let watch = Watch { pool: self.pool.clone(), open, namespace: self.namespace, subscriber, seen: None };
        Ok(stream::unfold(watch, |mut watch| async { Some((watch.next().await, watch)) }).boxed())
    }

    async fn join(&self, record: &MemberRecord) -> Result<()> {
        let record = record.clone();
        self.write(move |queries| queries.join(&record).map(drop)).await
    }

    async fn renew(&self, record: &MemberRecord) -> Result<Renewal> {
        let record = record.clone();
        self.write(move |queries| queries.renew(&record)).await
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        self.read(|queries| queries.members()).await
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        let (members, sql) = (members.to_vec(), "DELETE FROM evenkeel_members WHERE id = ?1 AND sequence = ?2");
        self.write(move |queries| members.iter().try_for_each(|member| queries.execute(sql, *member).map(drop))).await
    }

    async fn evict(&self, member: Id) -> Result<()> {
        let sql = "UPDATE evenkeel_members SET is_evicted = TRUE WHERE id = ?1";
        self.write(move |queries| queries.execute(sql, [member]).map(drop)).await
    }

    async fn call_roll(&self, revision: Revision) -> Result<()> {
        let sql = "UPDATE evenkeel_namespaces SET roll_call = ?2 WHERE id = ?1 AND roll_call < ?2";
        self.write(move |queries| queries.execute(sql, [queries.namespace, revision]).map(drop)).await
    }
}

/// Turns changes of the file into signals, and ignores those that are not news, such as renewals.
struct Watch {
    pool: Arc<Pool<DatabaseFile>>,
    open: Arc<OpenFile>,
    namespace: Id,
    subscriber: Id,
    seen: Option<(i64, Head)>,
}

impl Watch {
    async fn next(&mut self) -> Result<Signal> {
        loop {
            if !self.pool.connector.is_usable(&self.open) {
                return Err(lost("the file was replaced"));
            }
            let (namespace, before) = (self.namespace, self.seen);
            let look = move |connection: &mut Connection| {
                let stamp = connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
                match before {
                    Some(seen @ (old_stamp, _)) if old_stamp == stamp => Ok(seen),
                    _ => Ok((stamp, Queries { connection, namespace }.head()?)),
                }
            };
            let (_, head) = *self.seen.insert(blocking(&self.pool, self.open.clone(), look).await?);
            match before {
                None => return Ok(Signal::Probe(self.subscriber)),
                Some((_, old)) if head.roll_call != old.roll_call => return Ok(Signal::RollCall),
                Some((_, old)) if head.inbox > old.inbox => return Ok(Signal::Vague),
                Some((_, old)) if head.version.revision > old.version.revision => {
                    return Ok(Signal::Hint { sender: 0, revision: head.version.revision });
                }
                Some((_, old)) if head.version != old.version => return Ok(Signal::Vague),
                Some(_) => tokio::time::sleep(WATCH_INTERVAL).await,
            }
        }
    }
}
