//! The JSON that the server and the commands exchange with their users. It can change apart from the library's types.

pub mod admin;
pub mod answers;
mod changes;
mod cluster;
mod commit;
pub mod history;
mod problem;
pub mod session;
pub mod tracking;

use evenkeel::Commit;

pub use self::answers::{Committed, Health, Keys, Page, Status};
pub use self::changes::{Changes, Left};
#[cfg(feature = "__cli")]
pub use self::cluster::Member;
pub use self::cluster::{Blocker, Nodes, SettleRequest};
pub use self::commit::{CommitRequest, noted};
pub use self::problem::Problem;

/// Holds a key to the library's rules, with no store at hand.
pub fn check_key(key: &str) -> evenkeel::Result<()> {
    Commit::new().touch(key).check()
}

/// Holds a prefix to the same.
pub fn check_prefix(prefix: &str) -> evenkeel::Result<()> {
    Commit::new().touch_prefix(prefix).check()
}
