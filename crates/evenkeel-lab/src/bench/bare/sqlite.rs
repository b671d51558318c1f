//! A bare SQLite table, with the journal and the syncing that Evenkeel has.

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use tokio::task::block_in_place;

use super::{Bare, Visit, end_of};
use crate::bench::catalog::GRAPH;
use crate::bench::meter::Tally;
use crate::wait::PATIENCE;

pub struct Table {
    connection: Mutex<Connection>,
    tally: Tally,
    put: String,
    get: String,
    scan: String,
}

impl Table {
    pub fn open(path: &str, name: &str, tally: Tally) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let create = format!("CREATE TABLE IF NOT EXISTS {name} (k TEXT PRIMARY KEY, v BLOB NOT NULL) WITHOUT ROWID");
        connection.execute_batch(&create)?;
        Ok(Self {
            connection: Mutex::new(connection),
            tally,
            put: format!("INSERT INTO {name} VALUES (?1, ?2) ON CONFLICT (k) DO UPDATE SET v = excluded.v"),
            get: format!("SELECT v FROM {name} WHERE k = ?1"),
            scan: format!("SELECT k, v FROM {name} WHERE k >= ?1 AND k < ?2 ORDER BY k"),
        })
    }

    fn request<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.tally.lock().requests += 1;
        work(&mut self.connection.lock())
    }

    fn write(&self, connection: &Connection, key: &str, value: &[u8]) -> Result<()> {
        Ok(connection.prepare_cached(&self.put)?.execute((key, value)).map(drop)?)
    }
}

#[async_trait]
impl Bare for Table {
    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        block_in_place(|| self.request(|connection| self.write(connection, key, value)))
    }

    async fn insert(&self, keys: &[String], value: &[u8]) -> Result<()> {
        let insert = |connection: &mut Connection| {
            let transaction = connection.transaction()?;
            keys.iter().try_for_each(|key| self.write(&transaction, key, value))?;
            Ok(transaction.commit()?)
        };
        block_in_place(|| self.request(insert))
    }

    /// Takes microseconds, which is less than leaving the runtime would.
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.tally.lock().values += u64::from(key.starts_with(GRAPH));
        self.request(|connection| {
            Ok(connection.prepare_cached(&self.get)?.query_row([key], |row| row.get(0)).optional()?)
        })
    }

    async fn scan(&self, prefix: &str, visit: Visit<'_>) -> Result<()> {
        let scan = |connection: &mut Connection| {
            let mut statement = connection.prepare_cached(&self.scan)?;
            let (mut rows, mut count) = (statement.query((prefix, end_of(prefix)))?, 0);
            while let Some(row) = rows.next()? {
                visit(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_blob()?);
                count += 1;
            }
            self.tally.lock().values += count;
            Ok(())
        };
        block_in_place(|| self.request(scan))
    }
}
