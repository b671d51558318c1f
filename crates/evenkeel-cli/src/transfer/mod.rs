//! The files of `import` and `export`.

mod encoding;
mod objects;
mod progress;
mod record;
mod spool;

pub use self::progress::Progress;
pub use self::record::Exported;
pub use self::spool::Spool;
