//! Creating what is missing.

use std::sync::Arc;

use rusqlite::{Connection, TransactionBehavior};

use super::file::{DatabaseFile, OpenFile};
use super::queries::{Done, Queries};
use super::{SCHEMA, blocking};
use crate::backend::Namespace;
use crate::backend::pool::Pool;
use crate::backend::sql::Catalog;
use crate::model::{Id, Result};

/// With the write-ahead log, a frozen reader blocks nobody.
const USE_LOG: &str = "PRAGMA journal_mode = WAL";

pub(super) struct Opening<'a>(pub(super) &'a Pool<DatabaseFile>, pub(super) Arc<OpenFile>);

impl Catalog for Opening<'_> {
    async fn format(&self) -> Result<Option<i64>> {
        blocking(self.0, self.1.clone(), |connection| format(connection)).await
    }

    async fn create_tables(&self) -> Result<()> {
        let create = |connection: &mut Connection| {
            connection.query_row(USE_LOG, [], |_| Ok(()))?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch(if format(&transaction)?.is_none() { SCHEMA } else { "" })?;
            Ok(transaction.commit()?)
        };
        blocking(self.0, self.1.clone(), create).await
    }

    async fn find_or_create(&self, namespace: &Namespace) -> Result<Option<Id>> {
        let Namespace { name, new_id, first_commit } = namespace.clone();
        let find_or_create = move |connection: &mut Connection| {
            connection.query_row(USE_LOG, [], |_| Ok(()))?;
            let find = "SELECT id FROM evenkeel_namespaces WHERE name = ?1";
            if let found @ Some(_) = (Queries { connection, namespace: new_id }).number(find, [&name])? {
                return Ok(found);
            }
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let queries = Queries { connection: &transaction, namespace: new_id };
            let create = "INSERT OR IGNORE INTO evenkeel_namespaces (id, name, commit_id) VALUES (?1, ?2, ?3)";
            if queries.execute(create, (new_id, &name, first_commit))? == 0 {
                return queries.number(find, [&name]);
            }
            queries.record_commit(0, first_commit, &[], 0)?;
            Ok(transaction.commit().map(|()| Some(new_id))?)
        };
        blocking(self.0, self.1.clone(), find_or_create).await
    }
}

/// Reads the catalog itself, because the connection's cache of it may be older than a rival's set-up.
fn format(connection: &Connection) -> Done<Option<i64>> {
    if !connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'evenkeel_format'")?.exists([])? {
        return Ok(None);
    }
    Ok(connection.query_row("SELECT max(format) FROM evenkeel_format", [], |row| row.get(0).map(Some))?)
}
