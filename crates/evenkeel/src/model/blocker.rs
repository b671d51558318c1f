use std::fmt;

use super::quoted;

/// A member that a [`Settle`](crate::Settle) was still waiting for when its time ran out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blocker {
    /// The member's [id](crate::Member::id).
    pub id: String,
    /// The member's name.
    pub name: String,
    /// Whether it is the node that asked to settle.
    pub is_caller: bool,
    /// What it has yet to do.
    pub reason: BlockerReason,
}

/// Why a member blocks a [`Settle`](crate::Settle).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BlockerReason {
    /// It has not reported the version. It may be loading, cut off, frozen or dead.
    Behind,
    /// Its lease has ended, but a transaction that passed its fence is still open.
    Fenced,
    /// It holds a pin of an older version.
    #[non_exhaustive]
    Pin {
        /// The pinned prefix.
        prefix: String,
        /// The pinned revision.
        revision: u64,
        /// The named follower that it is held for, if any.
        follower: Option<String>,
    },
    /// A reconciler has not finished with a key.
    #[non_exhaustive]
    Reconciler {
        /// The key, or the reconciler's prefix if many keys are waiting.
        key: String,
        /// The last failure, if it is failing.
        error: Option<String>,
        /// The client whose reconciler it is, if it is not the member's own.
        follower: Option<String>,
    },
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", quoted(&self.name))?;
        match &self.reason {
            BlockerReason::Behind => f.write_str("is behind"),
            BlockerReason::Fenced => f.write_str("has expired, but a transaction that passed its fence is still open"),
            BlockerReason::Pin { prefix, revision, follower } => {
                write!(f, "holds a pin on {} at revision {revision}", quoted(prefix))?;
                match follower {
                    Some(follower) => write!(f, " for the follower {}", quoted(follower)),
                    None if self.is_caller => f.write_str(" (this node blocks itself: drop that pin before settling)"),
                    None => Ok(()),
                }
            }
            BlockerReason::Reconciler { key, error, follower } => {
                match error {
                    None => write!(f, "is still reconciling {}", quoted(key))?,
                    Some(error) => write!(f, "has a reconciler failing on {} ({})", quoted(key), error.escape_debug())?,
                }
                follower.iter().try_for_each(|follower| write!(f, " for the follower {}", quoted(follower)))
            }
        }
    }
}
