//! SQLite files.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, ErrorCode};

use crate::wait::PATIENCE;

pub(super) const SIZE: &str = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";

pub(super) fn open(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

/// Whether the write lock can be had, after the short wait that a running writer would cause.
pub(super) async fn is_writable(path: PathBuf) -> Result<bool> {
    tokio::task::spawn_blocking(move || {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_millis(200))?;
        match connection.execute_batch("BEGIN IMMEDIATE; ROLLBACK") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    })
    .await?
}

/// Copies one database over another through the backup API, in a single transaction on each.
pub(super) async fn copy(from: PathBuf, to: PathBuf) -> Result<()> {
    tokio::task::spawn_blocking(move || {
        let step = Backup::new(&open(&from)?, &mut open(&to)?)?.step(-1)?;
        ensure!(step == StepResult::Done, "SQLite could not copy {}: {step:?}", from.display());
        Ok(())
    })
    .await?
}

/// Puts a new file at `path`. The old log goes first, or SQLite would apply it to the new file.
pub(super) fn replace(path: &Path, backup: &Path) -> Result<()> {
    let aside = path.with_extension("restored");
    fs::copy(backup, &aside)?;
    for suffix in ["", "-wal", "-shm", "-journal"] {
        match fs::remove_file(format!("{}{suffix}", path.display())) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(fs::rename(aside, path)?)
}
