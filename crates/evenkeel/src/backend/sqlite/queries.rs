//! The SQL of each request. Everything here runs on a blocking thread, inside one transaction.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use tokio::sync::mpsc;

use super::SCHEMA;
use crate::backend::faults::{check_format, damaged, namespace_gone, stored_text};
use crate::backend::pool::Batch;
use crate::backend::*;
use crate::change::ChangeKind;
use crate::commit::{Condition, Op};
use crate::error::Error;
use crate::key::KeyRange;
use crate::key::MAX_KEY_BYTES;
use crate::version::Version;

const ENTRY: &str = "key, value, revision, commit_id, created_revision, created_commit_id";

/// Either SQLite's error, which only the caller can word, or one of ours.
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

/// Finds the namespace's id, and creates whatever is missing. A newer format is left untouched.
pub(super) fn set_up(connection: &mut Connection, namespace: &Namespace) -> Done<Id> {
    // The outer `None` is for missing tables, the inner for a missing namespace.
    let find = |connection: &Connection| -> Done<Option<Option<Id>>> {
        // Reads the catalog itself, because the connection's cache of it may be older than a rival's set-up.
        if !connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'evenkeel_format'")?.exists([])? {
            return Ok(None);
        }
        check_format(connection.query_row("SELECT max(format) FROM evenkeel_format", [], |row| row.get(0))?)?;
        let sql = "SELECT id FROM evenkeel_namespaces WHERE name = ?1";
        Ok(Some(connection.query_row(sql, [&namespace.name], |row| row.get(0)).optional()?))
    };
    let found = find(connection)?;
    // With the write-ahead log, a frozen reader blocks nobody.
    connection.pragma_update(None, "journal_mode", "WAL")?;
    if let Some(Some(id)) = found {
        return Ok(id);
    }
    let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    match find(&transaction)? {
        Some(Some(id)) => return Ok(id),
        Some(None) => {}
        None => transaction.execute_batch(SCHEMA)?,
    }
    let queries = Queries { connection: &transaction, namespace: namespace.new_id };
    queries.execute(
        "INSERT INTO evenkeel_namespaces (id, name, commit_id) VALUES (?1, ?2, ?3)",
        params![namespace.new_id, namespace.name, namespace.first_commit],
    )?;
    queries.record_commit(0, namespace.first_commit, &[], 0)?;
    transaction.commit()?;
    Ok(namespace.new_id)
}

impl Queries<'_> {
    pub(super) fn head(&self) -> Done<Head> {
        check_format(self.number("SELECT max(format) FROM evenkeel_format", [])?.unwrap_or_default())?;
        let sql = "SELECT revision, commit_id, floor, roll_call,
                       (SELECT max(id) FROM evenkeel_inbox WHERE namespace = name),
                       EXISTS (SELECT 1 FROM evenkeel_members WHERE namespace_id = ?1 AND expires_ms <= ?2)
                   FROM evenkeel_namespaces WHERE id = ?1";
        let head = self.rows(sql, [self.namespace, self.now()?], |row| {
            Ok(Head {
                version: self.version(row, 0)?,
                floor: row.get(2)?,
                roll_call: row.get(3)?,
                inbox: row.get(4)?,
                has_expired_members: row.get(5)?,
            })
        })?;
        Ok(head.first().copied().ok_or_else(namespace_gone)?)
    }

    pub(super) fn commit(&self, write: &Write) -> Done<Outcome> {
        let head = self.head()?;
        let sql = "SELECT revision, commit_id, fingerprint FROM evenkeel_commits
                   WHERE request = ?2 AND namespace_id = ?1";
        let replay = |row: &Row| Ok(Outcome::Replayed { version: self.version(row, 0)?, fingerprint: row.get(2)? });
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
        let newer = [self.namespace, since.revision];
        let sql = "SELECT key, kind, revision FROM evenkeel_marks WHERE namespace_id = ?1 AND revision > ?2";
        self.rows(sql, newer, |row| {
            let kind = ChangeKind::parse(&row.get::<_, String>(1)?).ok_or_else(|| damaged("a kind of mark"))?;
            pulled.add_change(kind, stored_text(bytes(row, 0)?)?, row.get(2)?);
            Ok(())
        })?;
        let sql = format!("SELECT {ENTRY} FROM evenkeel_entries WHERE namespace_id = ?1 AND revision > ?2");
        self.rows(&sql, newer, |row| {
            match stored_text(bytes(row, 0)?)? {
                key if pull.mirrors(key) => pulled.add_entry(self.entry(row)?),
                key => pulled.add_change(ChangeKind::Put, key, row.get(2)?),
            }
            Ok(())
        })?;
        Ok(pulled)
    }

    pub(super) fn scan(&self, scan: &Scan, batches: &mpsc::Sender<Vec<Entry>>) -> Done<Head> {
        let head = self.head()?;
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT {ENTRY} FROM evenkeel_entries
             WHERE namespace_id = ?1 AND key >= ?2 AND key < ?3 ORDER BY key LIMIT ?4"
        ))?;
        let mut batch = Batch::default();
        for range in &scan.ranges {
            let mut rows = statement.query(params![self.namespace, range.start, range.end, scan.limit])?;
            while let Some(row) = rows.next()? {
                if batch.push(self.entry(row)?).is_some_and(|full| batches.blocking_send(full).is_err()) {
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
        let marks = self.execute(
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
        Ok(Pruned::new(floor - old_floor, marks, records))
    }

    pub(super) fn inbox(&self, up_to: i64, limit: usize) -> Done<Vec<InboxRow>> {
        let sql = "SELECT id, substr(CAST(touched AS BLOB), 1, ?4 + 1), is_prefix IS NOT FALSE FROM evenkeel_inbox
                   WHERE namespace = (SELECT name FROM evenkeel_namespaces WHERE id = ?1) AND id <= ?2
                   ORDER BY id LIMIT ?3";
        self.rows(sql, [self.namespace, up_to, limit as i64, MAX_KEY_BYTES as i64], |row| {
            Ok(InboxRow { id: row.get(0)?, touched: row.get(1)?, is_prefix: row.get(2)? })
        })
    }

    pub(super) fn join(&self, record: &MemberRecord) -> Done<i64> {
        let sql = "INSERT INTO evenkeel_members (namespace_id, id, sequence, expires_ms, report)
                   VALUES (?1, ?2, ?3, ?4, ?5)";
        let expires = self.now()? + milliseconds(record.lease);
        self.execute(sql, params![self.namespace, record.id, record.sequence, expires, record.report])
    }

    pub(super) fn renew(&self, record: &MemberRecord) -> Done<Renewal> {
        let now = self.now()?;
        let sql = "SELECT is_evicted FROM evenkeel_members WHERE id = ?1 AND sequence < ?2 AND expires_ms > ?3";
        Ok(match self.number(sql, [record.id, record.sequence, now])? {
            None => Renewal::Lost,
            Some(0) => {
                self.execute(
                    "UPDATE evenkeel_members SET sequence = ?2, expires_ms = ?3, report = ?4 WHERE id = ?1",
                    params![record.id, record.sequence, now + milliseconds(record.lease), record.report],
                )?;
                Renewal::Renewed
            }
            Some(_) => Renewal::Evicted,
        })
    }

    pub(super) fn members(&self) -> Done<Vec<MemberRow>> {
        let sql = "SELECT id, sequence, expires_ms - ?2, is_evicted, report FROM evenkeel_members
                   WHERE namespace_id = ?1";
        self.rows(sql, [self.namespace, self.now()?], |row| {
            Ok(MemberRow {
                id: row.get(0)?,
                sequence: row.get(1)?,
                remaining: remaining(row.get(2)?),
                is_evicted: row.get(3)?,
                report: row.get(4)?,
            })
        })
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Done<i64> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)? as i64)
    }

    fn holds(&self, condition: &Condition, head: &Head) -> Done<bool> {
        let version_of = |key: &str| {
            let sql = "SELECT revision, commit_id FROM evenkeel_entries WHERE namespace_id = ?1 AND key = ?2";
            self.rows(sql, params![self.namespace, key.as_bytes()], |row| self.version(row, 0)).map(|mut v| v.pop())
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

    fn record_commit(&self, revision: Revision, commit: Id, request: &[u8], fingerprint: Id) -> Done<i64> {
        let sql = "INSERT INTO evenkeel_commits VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.execute(sql, params![self.namespace, revision, commit, request, fingerprint, self.now()?])
    }

    fn knows(&self, version: Version) -> Done<bool> {
        let sql = "SELECT commit_id FROM evenkeel_commits WHERE namespace_id = ?1 AND revision = ?2";
        Ok(self.number(sql, [self.namespace, version.revision])? == Some(version.commit))
    }

    /// The store's clock, in milliseconds.
    fn now(&self) -> Done<i64> {
        Ok(self.number("SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER)", [])?.unwrap_or_default())
    }

    fn number(&self, sql: &str, params: impl Params) -> Done<Option<i64>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?.flatten())
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Done<T>) -> Done<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    fn version(&self, row: &Row, column: usize) -> Done<Version> {
        Ok(Version { namespace: self.namespace, revision: row.get(column)?, commit: row.get(column + 1)? })
    }

    fn entry(&self, row: &Row) -> Done<Entry> {
        Ok(Entry::new(stored_text(bytes(row, 0)?)?, bytes(row, 1)?, self.version(row, 2)?, (row.get(4)?, row.get(5)?)))
    }
}

fn bytes<'a>(row: &'a Row, column: usize) -> Done<&'a [u8]> {
    Ok(row.get_ref(column)?.as_bytes().map_err(damaged)?)
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
