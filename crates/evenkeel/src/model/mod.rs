//! Plain values and their limits. Nothing here reads a clock or does I/O.

mod blocker;
mod change;
mod commit;
mod declaration;
mod entry;
mod error;
mod key;
mod page;
mod record;
mod report;
mod template;
mod tracking;
mod version;

pub use self::{
    blocker::*, change::*, commit::*, declaration::*, entry::*, error::*, key::*, page::*, record::*, tracking::*,
    version::*,
};
pub(crate) use self::{report::*, template::*};
