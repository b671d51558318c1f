//! What only the `evenkeel` binary needs. None of it is supported, and it may change in any release.

mod connections;
mod server;
pub mod tls;
mod token_file;

pub use tokio_rustls::TlsAcceptor;

pub use self::server::{Settings, serve};
pub use self::token_file::{read_named_tokens, read_token, read_token_text};
pub use crate::access::{Access, Caller, NamedToken, Token};
pub use crate::duration::duration;

/// The API's JSON, which commands print under `--json`.
pub mod wire {
    pub use crate::wire::answers::{Entry, EntryValue};
    pub use crate::wire::{
        Blocker, Changes, CommitRequest, Committed, Member, Nodes, Problem, admin, check_key, check_prefix, history,
        noted, tracking,
    };
}
