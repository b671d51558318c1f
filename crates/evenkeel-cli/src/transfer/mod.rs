//! The files of `import`, `export` and `sync`.

mod encoding;
pub mod folder;
mod foreign;
mod objects;
mod progress;
mod record;
mod spool;

pub use self::foreign::Format;
pub use self::progress::Progress;
pub use self::record::Exported;
pub use self::spool::{COMMIT_BYTES, Spool, weight};
