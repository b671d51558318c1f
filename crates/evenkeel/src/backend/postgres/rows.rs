//! Reading what the functions of `schema.sql` return.

use tokio_postgres::Row;
use tokio_postgres::types::FromSql;

use super::connection::{error, standby};
use crate::backend::faults::{check_format, damaged, namespace_gone, stored_text};
use crate::backend::*;
use crate::change::ChangeKind;
use crate::version::Version;

pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    row.try_get(index).map_err(|cause| damaged(error(cause)))
}

pub(super) fn outcome(namespace: Id, row: &Row) -> Result<Outcome> {
    match column(row, 0)? {
        "applied" => Ok(Outcome::Applied(version(namespace, row, 1)?)),
        "replayed" => Ok(Outcome::Replayed { version: version(namespace, row, 1)?, fingerprint: column(row, 3)? }),
        "refused" => Ok(Outcome::Refused(column::<i64>(row, 1)? as usize)),
        "taken" => Ok(Outcome::Taken),
        "format" => check_format(column(row, 1)?).and(Err(namespace_gone())),
        _ => Err(namespace_gone()),
    }
}

/// The first two rows of `evenkeel_pull`. The second is missing if the namespace is.
pub(super) fn head(namespace: Id, state: Option<Row>, head: Option<Row>) -> Result<Head> {
    let state = state.ok_or_else(namespace_gone)?;
    check_format(column(&state, 3)?)?;
    // A pooler or a load balancer can lead to a standby at any time, not only when connecting.
    if column::<i64>(&state, 4)? != 0 {
        return Err(standby());
    }
    let head = head.filter(|row| matches!(column(row, 0), Ok("head"))).ok_or_else(namespace_gone)?;
    Ok(Head {
        version: version(namespace, &head, 3)?,
        floor: column(&head, 5)?,
        roll_call: column(&head, 6)?,
        inbox: column(&state, 5)?,
        has_expired_members: column::<i64>(&state, 6)? != 0,
    })
}

/// Any later row of `evenkeel_pull`.
pub(super) fn add_to(pulled: &mut Pulled, row: &Row) -> Result<()> {
    let namespace = pulled.head.version.namespace;
    match column(row, 0)? {
        "known" => pulled.known.push(version(namespace, row, 3)?),
        "put" if column::<Option<&[u8]>>(row, 2)?.is_some() => pulled.add_entry(entry(namespace, row)?),
        kind => {
            let kind = ChangeKind::parse(kind).ok_or_else(|| damaged("a kind of mark"))?;
            pulled.add_change(kind, stored_text(column(row, 1)?)?, column(row, 3)?);
        }
    }
    Ok(())
}

pub(super) fn entry(namespace: Id, row: &Row) -> Result<Entry> {
    let created = (column(row, 5)?, column(row, 6)?);
    Ok(Entry::new(stored_text(column(row, 1)?)?, column(row, 2)?, version(namespace, row, 3)?, created))
}

pub(super) fn member(row: &Row) -> Result<MemberRow> {
    Ok(MemberRow {
        id: column(row, 0)?,
        sequence: column(row, 1)?,
        remaining: remaining(column(row, 2)?),
        is_evicted: column(row, 3)?,
        report: String::from_utf8_lossy(column(row, 4)?).into_owned(),
    })
}

fn version(namespace: Id, row: &Row, index: usize) -> Result<Version> {
    Ok(Version { namespace, revision: column(row, index)?, commit: column(row, index + 1)? })
}
