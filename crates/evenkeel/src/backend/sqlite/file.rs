//! Connections to the database file, and noticing when that file is replaced.

mod url;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use file_id::FileId;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::backend::faults::{busy, lost, namespace_gone};
use crate::backend::pool::Connector;
use crate::model::{Error, Result};

/// Shorter than the time-out for a request, so that a held lock is reported as what it is.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOCK_RETRY: Duration = Duration::from_millis(1);

pub(super) struct DatabaseFile {
    path: PathBuf,
    /// A running node must not make an empty store in place of one that has been moved away.
    pub(super) may_create: AtomicBool,
}

pub(super) struct OpenFile {
    pub(super) connection: Mutex<Connection>,
    database: Option<FileId>,
    log: Option<FileId>,
}

impl DatabaseFile {
    pub(super) fn new(url: &str) -> Result<Self> {
        let path = url::path(url)?;
        let path = std::path::absolute(&path)
            .map_err(|cause| Error::invalid(format!("{path:?} is not a usable path: {cause}")))?;
        Ok(Self { path, may_create: AtomicBool::new(false) })
    }

    /// SQLite keeps its log beside the file that a link points to.
    fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).into_os_string();
        path.push(suffix);
        path.into()
    }

    /// A file that is moved into place inherits the write-ahead log of the file before it, whose pages would corrupt
    /// it. `old` still has that log open, so no other file can have its identity.
    fn discard_orphaned_log(&self, old: &OpenFile) -> std::io::Result<()> {
        let directory = File::open(self.path.parent().unwrap_or(Path::new("/")))?;
        directory.lock()?;
        if old.log.is_some() && identity(&self.beside("-wal")) == old.log {
            std::fs::remove_file(self.beside("-shm"))?;
            std::fs::remove_file(self.beside("-wal"))?;
        }
        Ok(())
    }

    pub(super) fn error(&self, error: rusqlite::Error) -> Error {
        let path = &self.path;
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed) => {
                busy(format!(
                    "{path:?} is locked by another writer; a process that is frozen inside a write blocks all writers \
                     until it wakes or dies, so find it and wake or end it"
                ))
            }
            Some(ErrorCode::NotADatabase) => {
                Error::incompatible(format!("{path:?} is not an SQLite database; name another file, or a new one"))
            }
            Some(ErrorCode::CannotOpen) if !self.may_create.load(Ordering::Relaxed) && !path.exists() => {
                namespace_gone()
            }
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => Error::incompatible(
                format!("cannot open {path:?} for writing; check that its directory exists, and the rights on both"),
            ),
            Some(ErrorCode::DiskFull) => Error::unavailable(format!("the disk that holds {path:?} is full")),
            Some(ErrorCode::SystemIoFailure) => lost(format!("{path:?}: {error}")),
            _ if error.to_string().contains("no such table: evenkeel_") => namespace_gone(),
            _ => Error::incompatible(format!("cannot use {path:?}: {error}; check the file, or restore a backup")),
        }
    }
}

#[async_trait]
impl Connector for DatabaseFile {
    type Connection = OpenFile;

    async fn connect(&self) -> Result<OpenFile> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let is_opening = self.may_create.load(Ordering::Relaxed);
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, is_opening);
        let path = self.path.clone();
        let open = move || {
            // Taken first: if the file is replaced in between, the connection is dropped, not trusted.
            let database = identity(&path);
            let mut connection = Connection::open_with_flags(&path, flags)?;
            connection.busy_handler(Some(wait_for_lock))?;
            connection.set_prepared_statement_cache_capacity(64);
            // A restored backup may not be in WAL mode. A file that is no store is left as it is.
            if !is_opening && connection.table_exists(None, "evenkeel_format")? {
                connection.pragma_update(None, "journal_mode", "WAL")?;
            }
            // The first read is what opens the log.
            connection.pragma_query_value(None, "schema_version", |_| Ok(()))?;
            Ok((connection, database))
        };
        let (connection, database) =
            tokio::task::spawn_blocking(open).await.map_err(lost)?.map_err(|error| self.error(error))?;
        Ok(OpenFile { connection: Mutex::new(connection), database, log: identity(&self.beside("-wal")) })
    }

    /// An open connection would go on reading and writing a file that has been replaced.
    fn is_usable(&self, open: &OpenFile) -> bool {
        let present = identity(&self.path);
        if present != open.database
            && present.is_some()
            && open.database.is_some()
            && let Err(error) = self.discard_orphaned_log(open)
        {
            tracing::warn!(%error, path = ?self.path, "the file was replaced, but its old log could not be removed");
        }
        present == open.database
    }
}

/// SQLite's own handler backs off to 100 ms, which would let a busy writer starve a member's renewals.
fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(LOCK_RETRY);
    LOCK_RETRY * attempts.cast_unsigned() < LOCK_WAIT
}

fn identity(path: &Path) -> Option<FileId> {
    file_id::get_file_id(path).ok()
}
