//! Reading what the requests of `sql.rs` return. Every value arrives as text or as NULL.

use mysql_async::{Row, Value};

use crate::backend::faults::{check_format, damaged, namespace_gone, stored_text};
use crate::backend::*;
use crate::change::ChangeKind;
use crate::error::Error;
use crate::version::Version;

pub(super) fn optional_number(row: &Row, index: usize) -> Result<Option<i64>> {
    let parse = |text| str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    bytes(row, index).map(|text| parse(text).ok_or_else(|| damaged("text in place of a number"))).transpose()
}

pub(super) fn number(row: &Row, index: usize) -> Result<i64> {
    optional_number(row, index)?.ok_or_else(|| damaged("NULL in place of a number"))
}

/// For a row that begins with `@@read_only` and `@@innodb_read_only`.
pub(super) fn check_writable(row: &Row) -> Result<()> {
    if [0, 1].iter().all(|index| matches!(bytes(row, *index), Some(b"0" | b"OFF"))) { Ok(()) } else { Err(replica()) }
}

pub(super) fn replica() -> Error {
    Error::unavailable(
        "this server is a read-only replica, whose reads may be behind; name the primary, or list every host",
    )
}

pub(super) fn outcome(namespace: Id, commit: Id, row: &Row) -> Result<Outcome> {
    match bytes(row, 0).unwrap_or_default() {
        b"applied" => Ok(Outcome::Applied(Version { namespace, revision: number(row, 1)?, commit })),
        b"replayed" => Ok(Outcome::Replayed { version: version(namespace, row, 3)?, fingerprint: number(row, 5)? }),
        b"taken" => Ok(Outcome::Taken),
        b"format" => check_stored_format(row).and(Err(namespace_gone())),
        b"gone" => Err(namespace_gone()),
        _ => Ok(Outcome::Refused(number(row, 0)? as usize)),
    }
}

/// The first row of a pull or a scan.
pub(super) fn head(namespace: Id, row: Option<&Row>) -> Result<Head> {
    let row = row.ok_or_else(namespace_gone)?;
    // A primary can be demoted, and a proxy can lead to a replica, while the connection stays open.
    check_writable(row)?;
    check_stored_format(row)?;
    optional_number(row, 3)?.ok_or_else(namespace_gone)?;
    Ok(Head {
        version: version(namespace, row, 3)?,
        floor: number(row, 5)?,
        roll_call: number(row, 6)?,
        inbox: optional_number(row, 7)?,
        has_expired_members: number(row, 8)? != 0,
    })
}

/// Any later row of a pull.
pub(super) fn add_to(pulled: &mut Pulled, row: &Row) -> Result<()> {
    let namespace = pulled.head.version.namespace;
    match text(row, 0)? {
        "known" => pulled.known.push(version(namespace, row, 1)?),
        "put" if bytes(row, 4).is_some() => pulled.add_entry(entry(namespace, row)?),
        kind => {
            let kind = ChangeKind::parse(kind).ok_or_else(|| damaged("a kind of mark"))?;
            pulled.add_change(kind, text(row, 3)?, number(row, 1)?);
        }
    }
    Ok(())
}

pub(super) fn entry(namespace: Id, row: &Row) -> Result<Entry> {
    let value = bytes(row, 4).ok_or_else(|| damaged("an entry with no value"))?;
    Ok(Entry::new(text(row, 3)?, value, version(namespace, row, 1)?, (number(row, 5)?, number(row, 6)?)))
}

pub(super) fn inbox_row(row: &Row) -> Result<InboxRow> {
    Ok(InboxRow { id: number(row, 0)?, touched: bytes(row, 1).map(Vec::from), is_prefix: number(row, 2)? != 0 })
}

pub(super) fn member(row: &Row) -> Result<MemberRow> {
    Ok(MemberRow {
        id: number(row, 0)?,
        sequence: number(row, 1)?,
        remaining: remaining(number(row, 2)?),
        is_evicted: number(row, 3)? != 0,
        report: String::from_utf8_lossy(bytes(row, 4).unwrap_or_default()).into_owned(),
    })
}

pub(super) fn check_stored_format(row: &Row) -> Result<()> {
    check_format(optional_number(row, 2)?.ok_or_else(namespace_gone)?)
}

fn bytes(row: &Row, index: usize) -> Option<&[u8]> {
    if let Some(Value::Bytes(bytes)) = row.as_ref(index) { Some(bytes) } else { None }
}

fn text(row: &Row, index: usize) -> Result<&str> {
    stored_text(bytes(row, index).ok_or_else(|| damaged("NULL in place of text"))?)
}

fn version(namespace: Id, row: &Row, index: usize) -> Result<Version> {
    Ok(Version { namespace, revision: number(row, index)?, commit: number(row, index + 1)? })
}
