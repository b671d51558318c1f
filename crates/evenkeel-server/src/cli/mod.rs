//! What only the `evenkeel` binary needs. None of it is supported, and it may change in any release.

mod connections;
mod server;
pub mod tls;
mod token_file;

pub use tokio_rustls::TlsAcceptor;

pub use self::server::{Settings, serve};
pub use self::token_file::read_token;
pub use crate::access::{Access, Token};
pub use crate::duration::duration;

/// The API's JSON, which commands print under `--json`.
pub mod wire {
    pub use crate::wire::answers::{Entry, EntryValue};
    pub use crate::wire::{Blocker, Changes, Committed, Nodes, Problem, check_key, tracking};

    /// Holds a prefix to the library's rules, with no store at hand.
    pub fn check_prefix(prefix: &str) -> evenkeel::Result<()> {
        evenkeel::Commit::new().touch_prefix(prefix).check()
    }
}
