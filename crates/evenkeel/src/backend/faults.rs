//! Failures that every database has, worded once.

use super::FORMAT;
use crate::model::{Detail, Error, ErrorKind, Result};

/// The request may or may not have had its effect.
pub(super) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Indeterminate, format!("the connection to the store failed: {cause}"))
}

pub(super) fn overdue(timeout: std::time::Duration) -> Error {
    let message = format!("the store did not answer within {timeout:.0?}; check it and the network");
    Error::new(ErrorKind::Indeterminate, message).with_detail(Detail::Overdue)
}

/// The request had no effect, and is worth sending again at once.
pub(super) fn busy(cause: impl Into<String>) -> Error {
    Error::unavailable(cause).with_detail(Detail::Busy)
}

pub(super) fn namespace_gone() -> Error {
    Error::incompatible(
        "the namespace is gone from the store, or was created anew; check the store's address and restore its data, \
         or restart this process to follow what is there now",
    )
    .with_detail(Detail::Gone)
}

/// The tables may be whole, as after loading a dump that was made without routines.
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(super) fn routine_missing(cause: &str) -> Error {
    Error::incompatible(format!("one of Evenkeel's routines is missing ({cause}); run `evenkeel init` to install it"))
}

pub(super) fn damaged(what: impl std::fmt::Display) -> Error {
    Error::incompatible(format!("the store holds something that Evenkeel did not write ({what}); restore a backup"))
}

pub(super) fn check_format(format: i64) -> Result<()> {
    if format == FORMAT {
        return Ok(());
    }
    Err(Error::incompatible(format!(
        "the store has format {format}, and this release reads format {FORMAT}; upgrade Evenkeel"
    )))
}

pub(super) fn stored_text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| damaged("a key that is not UTF-8"))
}

/// An error and its causes, on one line.
#[cfg(any(feature = "postgres", feature = "mysql", feature = "__grpc"))]
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = String::new();
    for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = if text.is_empty() { cause } else { format!("{text}: {cause}") };
        }
    }
    text.replace(char::is_control, " ")
}
