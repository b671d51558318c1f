//! What the SQL stores share.

mod adoption;
mod catalog;
mod declarations;
mod dialect;
mod journal;
pub(crate) mod level;
mod opening;
mod removal;
mod rows;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod scan;
mod table;

pub(crate) use self::adoption::{Markers, adopt};
pub use self::catalog::*;
pub(crate) use self::declarations::{declare, undeclare};
pub use self::dialect::*;
pub(super) use self::journal::journal_id;
pub(crate) use self::opening::{mend, set_up, try_rights};
pub(super) use self::rows::{Columns, renewal};
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(super) use self::scan::{next_row, send_entries};
pub use self::table::*;
