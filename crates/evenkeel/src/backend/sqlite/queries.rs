//! The SQL of each request. Everything here runs on a blocking thread, inside one transaction.

use std::sync::LazyLock;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use super::setup::SYNTAX;
use crate::backend::faults::{check_format, damaged, namespace_gone};
use crate::backend::journal::{self, Gathered, MOST_SQL_BYTES};
use crate::backend::pool::Batch;
use crate::backend::sql::{Columns, journal_id, level};
use crate::backend::*;
use crate::model::{ChangeKind, Condition, Error, KeyRange, Op, Version};

const ENTRIES: &str =
    "'put', key, value, revision, commit_id, created_revision, created_commit_id FROM evenkeel_entries";

static HEAD: LazyLock<String> = LazyLock::new(|| {
    format!(
        "SELECT revision, commit_id, floor, roll_call, (SELECT max(id) FROM evenkeel_inbox WHERE namespace = name),
             EXISTS (SELECT 1 FROM evenkeel_members WHERE namespace_id = ?1 AND expires_ms <= ?2), {}
         FROM evenkeel_namespaces WHERE id = ?1",
        level::columns(&SYNTAX, "?1")
    )
});

/// Either SQLite's error, which only the caller can word, or one of ours.
#[derive(derive_more::From)]
pub(super) enum Failure {
    Sqlite(rusqlite::Error),
    Other(Error),
}

pub(super) type Done<T> = Result<T, Failure>;

/// One namespace, as one transaction sees it.
pub(super) struct Queries<'a> {
    pub(super) connection: &'a Connection,
    pub(super) namespace: Id,
}

impl Queries<'_> {
    pub(super) fn head(&self) -> Done<Head> {
        check_format(self.number("SELECT max(format) FROM evenkeel_format", [])?.unwrap_or_default())?;
        let head =
            self.rows(&HEAD, [self.namespace, self.now()?], |row| row.head(self.namespace, 0, (row, 4), (row, 6)))?;
        Ok(head.first().copied().ok_or_else(namespace_gone)?)
    }

    pub(super) fn commit(&self, write: &Write) -> Done<Outcome> {
        let head = self.head()?;
        let sql = "SELECT revision, commit_id, fingerprint FROM evenkeel_commits
                   WHERE request = ?2 AND namespace_id = ?1";
        let replay =
            |row: &Row| Ok(Outcome::Replayed { version: row.version(self.namespace, 0)?, fingerprint: row.number(2)? });
        if let Some(replayed) = self.rows(sql, params![self.namespace, write.request], replay)?.pop() {
            return Ok(replayed);
        }
        for (index, condition) in write.conditions.iter().enumerate() {
            if !self.holds(condition, &head)? {
                return Ok(Outcome::Refused(index));
            }
        }
        let take = |id: &i64| self.execute("DELETE FROM evenkeel_inbox WHERE id = ?1", [id]);
        if write.inbox.iter().map(take).sum::<Done<i64>>()? == 0 && !write.inbox.is_empty() {
            return Ok(Outcome::Taken);
        }
        let version = Version { revision: head.version.revision + 1, commit: write.commit, ..head.version };
        self.record_history(write, version)?;
        write.ops.iter().try_for_each(|op| self.apply(op, version))?;
        self.record_commit(version.revision, version.commit, &write.request, write.fingerprint)?;
        self.execute(
            "UPDATE evenkeel_namespaces SET revision = ?2, commit_id = ?3 WHERE id = ?1",
            [self.namespace, version.revision, version.commit],
        )?;
        Ok(Outcome::Applied(version))
    }

    pub(super) fn pull(&self, pull: &Pull) -> Done<Pulled> {
        let mut pulled = Pulled::new(self.head()?);
        for version in pull.versions() {
            if self.knows(version)? {
                pulled.known.push(version);
            }
        }
        let moved = |since: &Version| pulled.standing(*since) == Standing::Known && *since != pulled.head.version;
        let Some(since) = pull.since.filter(moved) else { return Ok(pulled) };
        for columns in ["kind, key, NULL, revision FROM evenkeel_marks", ENTRIES] {
            let sql = format!("SELECT {columns} WHERE namespace_id = ?1 AND revision > ?2");
            self.rows(&sql, [self.namespace, since.revision], |row| row.add_to(&mut pulled, pull))?;
        }
        Ok(pulled)
    }

    pub(super) fn scan(&self, scan: &Scan, batches: &mpsc::Sender<Vec<Entry>>) -> Done<Head> {
        let head = self.head()?;
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT {ENTRIES} WHERE namespace_id = ?1 AND key >= ?2 AND key < ?3 ORDER BY key LIMIT ?4"
        ))?;
        let mut batch = Batch::default();
        for range in &scan.ranges {
            let mut rows = statement.query(params![self.namespace, range.start, range.end, scan.limit])?;
            while let Some(row) = rows.next()? {
                if batch.push(row.entry(self.namespace)?).is_some_and(|full| batches.blocking_send(full).is_err()) {
                    return Ok(head);
                }
            }
        }
        let _ = batches.blocking_send(batch.rest());
        Ok(head)
    }

    pub(super) fn prune(&self, older_than: Duration) -> Done<Pruned> {
        let (old_floor, now) = (self.head()?.floor, self.now()?);
        let sql = "SELECT max(revision) FROM evenkeel_commits
                   WHERE namespace_id = ?1 AND revision > ?2 AND revision <= ?2 + ?3 AND at_ms <= ?4";
        let floor = self.number(sql, [self.namespace, old_floor, PRUNE_BATCH, now - milliseconds(older_than)])?;
        let floor = floor.unwrap_or(old_floor);
        self.execute(
            "UPDATE evenkeel_namespaces SET floor = ?2 WHERE id = ?1 AND floor < ?2",
            [self.namespace, floor],
        )?;
        let tombstones = self.execute(
            "DELETE FROM evenkeel_marks WHERE rowid IN
                 (SELECT rowid FROM evenkeel_marks WHERE namespace_id = ?1 AND revision <= ?2 LIMIT ?3)",
            [self.namespace, floor, PRUNE_BATCH],
        )?;
        let records = self.execute(
            "DELETE FROM evenkeel_commits WHERE namespace_id = ?1 AND at_ms <= ?4 AND revision IN
                 (SELECT revision FROM evenkeel_commits WHERE namespace_id = ?1 AND revision < ?2
                  ORDER BY revision LIMIT ?3)",
            [self.namespace, floor, PRUNE_BATCH, now - milliseconds(RESEND_MEMORY)],
        )?;
        Ok(Pruned::new(floor - old_floor, tombstones, records))
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Done<i64> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)? as i64)
    }

    fn holds(&self, condition: &Condition, head: &Head) -> Done<bool> {
        let version_of = |key: &str| {
            let sql = "SELECT revision, commit_id FROM evenkeel_entries WHERE namespace_id = ?1 AND key = ?2";
            self.rows(sql, params![self.namespace, key.as_bytes()], |row| row.version(self.namespace, 0))
                .map(|mut v| v.pop())
        };
        Ok(match condition {
            Condition::Absent(key) => version_of(key)?.is_none(),
            Condition::Present(key) => version_of(key)?.is_some(),
            Condition::At(key, version) => version_of(key)? == Some(*version),
            Condition::Unchanged(prefix, since) => {
                let sql = "SELECT 1 FROM evenkeel_entries INDEXED BY evenkeel_entries_by_revision
                           WHERE namespace_id = ?1 AND revision > ?2 AND key >= ?3 AND key < ?4
                           UNION ALL
                           SELECT 1 FROM evenkeel_marks INDEXED BY evenkeel_marks_by_revision
                           WHERE namespace_id = ?1 AND revision > ?2 AND (key >= ?3 AND key < ?4
                               OR kind LIKE '%prefix' AND hex(key) = substr(hex(?3), 1, 2 * length(key)))
                           LIMIT 1";
                let range = KeyRange::under(prefix);
                since.revision >= head.floor
                    && self.knows(*since)?
                    && self.number(sql, params![self.namespace, since.revision, range.start, range.end])?.is_none()
            }
            Condition::Member(id) => {
                let sql = "SELECT 1 FROM evenkeel_members WHERE namespace_id = ?1 AND id = ?2 AND expires_ms > ?3";
                self.number(sql, [self.namespace, *id, self.now()?])?.is_some()
            }
        })
    }

    fn apply(&self, op: &Op, version: Version) -> Done<()> {
        let key = op.key.as_bytes();
        if op.kind == ChangeKind::Put {
            let sql = "INSERT INTO evenkeel_entries VALUES (?1, ?2, ?3, ?4, ?3, ?4, ?5)
                       ON CONFLICT DO UPDATE SET revision = ?3, commit_id = ?4, value = ?5";
            return self
                .execute(sql, params![self.namespace, key, version.revision, version.commit, op.value])
                .map(drop);
        }
        if matches!(op.kind, ChangeKind::Delete | ChangeKind::DeletePrefix) {
            let range = if op.kind.is_prefix() { KeyRange::under(&op.key) } else { KeyRange::only(&op.key) };
            let sql = "DELETE FROM evenkeel_entries WHERE namespace_id = ?1 AND key >= ?2 AND key < ?3";
            self.execute(sql, params![self.namespace, range.start, range.end])?;
        }
        let sql = "INSERT INTO evenkeel_marks VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET revision = ?4";
        self.execute(sql, params![self.namespace, op.kind.as_str(), key, version.revision]).map(drop)
    }

    fn record_history(&self, write: &Write, version: Version) -> Done<()> {
        let mut replaced = Gathered::up_to(MOST_SQL_BYTES);
        let sql = format!("SELECT {ENTRIES} WHERE namespace_id = ?1 AND key >= ?2 AND key < ?3 ORDER BY key");
        for range in write.replaces() {
            let mut statement = self.connection.prepare_cached(&sql)?;
            let mut rows = statement.query(params![self.namespace, range.start, range.end])?;
            while let Some(row) = rows.next()?
                && replaced.add(row.entry(self.namespace)?)
            {}
        }
        let sql = "INSERT OR REPLACE INTO evenkeel_entries VALUES (?1, ?2, 0, ?3, ?4, ?5, ?6)";
        for journal::Row { key, value, commit, numbers } in write.rows(version, self.now()?, replaced.entries()) {
            self.execute(
                sql,
                params![journal_id(self.namespace), key.as_bytes(), commit, numbers[0], numbers[1], value],
            )?;
        }
        Ok(())
    }

    fn record_commit(&self, revision: Revision, commit: Id, request: &[u8], fingerprint: Id) -> Done<i64> {
        let sql = "INSERT INTO evenkeel_commits VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(sql, params![self.namespace, revision, commit, request, fingerprint, self.now()?])
    }

    fn knows(&self, version: Version) -> Done<bool> {
        let sql = "SELECT commit_id FROM evenkeel_commits WHERE namespace_id = ?1 AND revision = ?2";
        Ok(self.number(sql, [self.namespace, version.revision])? == Some(version.commit))
    }

    /// The store's clock, in milliseconds.
    pub(super) fn now(&self) -> Done<i64> {
        Ok(self.number("SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER)", [])?.unwrap_or_default())
    }

    pub(super) fn number(&self, sql: &str, params: impl Params) -> Done<Option<i64>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?.flatten())
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Done<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, |row| Ok(read(row)?))?.collect()
    }
}

impl Columns for Row<'_> {
    fn optional_number(&self, column: usize) -> Result<Option<i64>> {
        self.get(column).map_err(damaged)
    }

    fn optional_bytes(&self, column: usize) -> Result<Option<&[u8]>> {
        self.get_ref(column).map_err(damaged)?.as_bytes_or_null().map_err(damaged)
    }
}
