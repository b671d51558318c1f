//! What the server needs to hold a client to some prefixes, and the command line to send a commit to a server.

pub use crate::model::Condition;
use crate::model::{Change, ChangeKind, Commit, Log, Result, check_prefix};
use crate::store::Store;

/// The inside of a commit.
#[allow(missing_docs, reason = "each is what the commit was given")]
pub struct Parts<'a> {
    pub conditions: &'a [Condition],
    pub operations: Vec<(ChangeKind, &'a str, &'a [u8])>,
    pub author: Option<&'a str>,
    pub message: &'a str,
}

/// Looks inside a commit.
pub fn parts(commit: &Commit) -> Parts<'_> {
    let operations = commit.ops.iter().map(|op| (op.kind, &*op.key, &*op.value)).collect();
    Parts { conditions: &commit.conditions, operations, author: commit.author.as_deref(), message: &commit.message }
}

/// The author that this process gives its commits by default.
pub fn own_author() -> String {
    crate::store::user_and_host()
}

/// The same keys, under sorted prefixes of which none encloses another.
pub fn disjoint(prefixes: Vec<String>) -> Vec<String> {
    crate::model::disjoint(prefixes)
}

/// Leaves what concerns these prefixes. A change that encloses one of them is given as a change of that one.
pub fn narrow(changes: &mut Vec<Change>, prefixes: &[String]) {
    for change in std::mem::take(changes) {
        if prefixes.iter().any(|prefix| change.key.starts_with(prefix)) {
            changes.push(change);
        } else {
            let enclosed = prefixes.iter().filter(|prefix| change.affects_prefix(prefix));
            changes.extend(enclosed.map(|prefix| Change { key: prefix.clone(), ..change }));
        }
    }
}

/// As [`Store::log`], for several prefixes.
pub async fn log(store: &Store, prefixes: &[&str], before: Option<u64>, limit: usize) -> Result<Log> {
    prefixes.iter().try_for_each(|prefix| check_prefix(prefix))?;
    store.log_where(|change| prefixes.iter().any(|prefix| change.affects_prefix(prefix)), before, limit).await
}

impl Condition {
    /// The key or the prefix that it tests.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Absent(key) | Self::Present(key) | Self::At(key, _) | Self::Unchanged(key, _) => Some(key),
            Self::Member(_) => None,
        }
    }
}
