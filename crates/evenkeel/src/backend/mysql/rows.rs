//! Reading what the requests of `sql.rs` return.

use mysql_async::{Row, Value};

use crate::backend::faults::{check_format, damaged, namespace_gone};
use crate::backend::sql::Columns;
use crate::backend::*;
use crate::model::{Error, Version};

/// Every value arrives as text or as NULL.
impl Columns for Row {
    fn optional_number(&self, column: usize) -> Result<Option<i64>> {
        let parse = |text| str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        let number = |text| parse(text).ok_or_else(|| damaged("text in place of a number"));
        self.optional_bytes(column)?.map(number).transpose()
    }

    fn optional_bytes(&self, column: usize) -> Result<Option<&[u8]>> {
        Ok(if let Some(Value::Bytes(bytes)) = self.as_ref(column) { Some(bytes) } else { None })
    }
}

/// For a row that begins with `@@read_only` and `@@innodb_read_only`.
pub(super) fn check_writable(row: &Row) -> Result<()> {
    if [0, 1].iter().all(|column| matches!(row.text(*column), Ok("0" | "OFF"))) { Ok(()) } else { Err(replica()) }
}

pub(super) fn replica() -> Error {
    Error::unavailable(
        "this server is a read-only replica, whose reads may be behind; name the primary, or list every host",
    )
}

pub(super) fn outcome(namespace: Id, commit: Id, row: &Row) -> Result<Outcome> {
    match row.text(0)? {
        "applied" => Ok(Outcome::Applied(Version { namespace, revision: row.number(1)?, commit })),
        "replayed" => Ok(Outcome::Replayed { version: row.version(namespace, 3)?, fingerprint: row.number(5)? }),
        "taken" => Ok(Outcome::Taken),
        "format" => check_stored_format(row).and(Err(namespace_gone())),
        "gone" => Err(namespace_gone()),
        _ => Ok(Outcome::Refused(row.number(0)? as usize)),
    }
}

/// The first row of a pull or a scan.
pub(super) fn head(namespace: Id, row: Option<&Row>) -> Result<Head> {
    let row = row.ok_or_else(namespace_gone)?;
    // A primary can be demoted, and a proxy can lead to a replica, while the connection stays open.
    check_writable(row)?;
    check_stored_format(row)?;
    row.optional_number(3)?.ok_or_else(namespace_gone)?;
    row.head(namespace, 3, (row, 7), (row, 9))
}

pub(super) fn check_stored_format(row: &Row) -> Result<()> {
    check_format(row.optional_number(2)?.ok_or_else(namespace_gone)?)
}
