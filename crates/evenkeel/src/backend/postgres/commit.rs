//! A commit, which is one call of a routine: the one that records its history, where the store has that.

use std::time::Duration;

use tokio::time::Instant;
use tokio_postgres::types::Type;

use super::session::Param;
use super::{Postgres, int, rows};
use crate::backend::faults::namespace_gone;
use crate::backend::journal::{MOST_SQL_BYTES, MOST_VALUES};
use crate::backend::sql::Catalog;
use crate::backend::{FORMAT, Outcome, Write};
use crate::model::{Condition, ErrorKind, Result};

const PLAIN: &str = "SELECT * FROM evenkeel_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
const RECORDED: &str = "SELECT * FROM evenkeel_commit_recorded(
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)";
/// How soon a running process begins to record after `init` has added the routine.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

impl Postgres {
    pub(super) async fn send_commit(&self, write: &Write) -> Result<Outcome> {
        let conditions = write.conditions.iter().map(|condition| match condition {
            Condition::Absent(key) => ("absent", key.as_bytes(), 0, 0),
            Condition::Present(key) => ("present", key.as_bytes(), 0, 0),
            Condition::At(key, version) => ("at", key.as_bytes(), version.revision, version.commit),
            Condition::Unchanged(prefix, since) => ("unchanged", prefix.as_bytes(), since.revision, since.commit),
            Condition::Member(id) => ("member", &[][..], 0, *id),
        });
        let (if_kinds, if_keys, if_revisions, if_ids): (Vec<_>, Vec<_>, Vec<i64>, Vec<i64>) = conditions.collect();
        let (op_kinds, op_keys, op_values): (Vec<_>, Vec<_>, Vec<_>) =
            write.ops.iter().map(|op| (op.kind.as_str(), op.key.as_bytes(), &op.value[..])).collect();
        let params = [
            int(&self.namespace),
            int(&FORMAT),
            int(&write.commit),
            (&&write.request[..], Type::BYTEA),
            int(&write.fingerprint),
            (&if_kinds, Type::TEXT_ARRAY),
            (&if_keys, Type::BYTEA_ARRAY),
            (&if_revisions, Type::INT8_ARRAY),
            (&if_ids, Type::INT8_ARRAY),
            (&op_kinds, Type::TEXT_ARRAY),
            (&op_keys, Type::BYTEA_ARRAY),
            (&op_values, Type::BYTEA_ARRAY),
            (&write.inbox, Type::INT8_ARRAY),
        ];
        if let Some(header) = write.header()
            && self.can_record().await
        {
            let ranges = write.replaces();
            let (starts, ends): (Vec<_>, Vec<_>) = ranges.iter().map(|range| (&range.start, &range.end)).unzip();
            let (most_values, most_bytes) =
                (MOST_VALUES as i64, if write.keeps_values() { MOST_SQL_BYTES as i64 } else { -1 });
            let more: [Param; 5] = [
                (&header, Type::BYTEA),
                (&starts, Type::BYTEA_ARRAY),
                (&ends, Type::BYTEA_ARRAY),
                int(&most_values),
                int(&most_bytes),
            ];
            match self.call(write, RECORDED, &[&params[..], &more].concat()).await {
                Err(error) if error.kind() == ErrorKind::Incompatible && error.to_string().contains("_recorded") => {
                    tracing::warn!("commits leave no history, since its routine cannot be used; run `evenkeel init`");
                    *self.unrecorded.lock() = Some(Instant::now());
                }
                outcome => return outcome,
            }
        }
        self.call(write, PLAIN, &params).await
    }

    async fn call(&self, write: &Write, sql: &'static str, params: &[Param<'_>]) -> Result<Outcome> {
        let rows = self.query_often(write.timeout, sql, params).await?;
        rows::outcome(self.namespace, rows.first().ok_or_else(namespace_gone)?)
    }

    async fn can_record(&self) -> bool {
        let Some(since) = *self.unrecorded.lock() else { return true };
        if since.elapsed() < LOOK_AGAIN {
            return false;
        }
        let can_record = self.check_history_routine().await.is_ok();
        *self.unrecorded.lock() = (!can_record).then(Instant::now);
        can_record
    }
}
