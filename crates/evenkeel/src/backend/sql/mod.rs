//! What the SQL stores share.

mod dialect;
mod opening;
mod rows;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod scan;

pub use self::dialect::*;
pub(super) use self::opening::{Catalog, set_up};
pub(super) use self::rows::{Columns, renewal};
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(super) use self::scan::{next_row, send_entries};
