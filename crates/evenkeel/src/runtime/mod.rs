//! Time, randomness, tasks, and running users' code.

mod backoff;
mod env;
pub(crate) mod user_code;

pub(crate) use self::backoff::Backoff;
pub use self::env::*;
