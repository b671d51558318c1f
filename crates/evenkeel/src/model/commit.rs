use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{ChangeKind, Error, ErrorKind, Id, Result, Version, check_key, check_name, check_prefix, quoted};

/// Conditions and operations that the store applies together, or not at all.
///
/// ```
/// # use evenkeel::Commit;
/// let rename = Commit::new()
///     .if_present("tables/old")
///     .if_absent("tables/new")
///     .delete("tables/old")
///     .put("tables/new", r#"{"columns": 3}"#);
/// assert!(rename.check().is_ok());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a commit does nothing until it is given to a store or a node"]
pub struct Commit {
    pub(crate) conditions: Vec<Condition>,
    pub(crate) ops: Vec<Op>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) author: Option<String>,
    pub(crate) message: String,
    /// Another process may have an attempt under the same key on its way.
    pub(crate) is_in_doubt: bool,
    /// Kept so that their pins and claims stay held until the commit is over.
    pub(crate) fences: Fences,
}

impl Commit {
    /// The most operations in one commit, and also the most conditions.
    pub const MAX_OPERATIONS: usize = 1000;
    /// The most bytes in one value.
    pub const MAX_VALUE_BYTES: usize = 1 << 20;
    /// The most bytes of keys and values in one commit. A store's own request limit may be lower.
    pub const MAX_BYTES: usize = 16 << 20;
    /// The most bytes in a [`message`](Self::message).
    pub const MAX_MESSAGE_BYTES: usize = 4096;

    /// A commit with no conditions and no operations yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires that `key` has no entry.
    pub fn if_absent(self, key: impl Into<String>) -> Self {
        self.require(Condition::Absent(key.into()))
    }

    /// Requires that `key` has an entry.
    pub fn if_present(self, key: impl Into<String>) -> Self {
        self.require(Condition::Present(key.into()))
    }

    /// Requires that `key` has an entry, last written by `version`.
    pub fn if_version(self, key: impl Into<String>, version: Version) -> Self {
        self.require(Condition::At(key.into(), version))
    }

    /// Requires that nothing under `prefix` was written, deleted or touched after `since`.
    ///
    /// It also fails if `since` has been pruned, because the store can no longer tell.
    pub fn if_unchanged(self, prefix: impl Into<String>, since: Version) -> Self {
        self.require(Condition::Unchanged(prefix.into(), since))
    }

    /// Writes an entry. An empty value is a value.
    pub fn put(self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.op(ChangeKind::Put, key.into(), value.into())
    }

    /// Writes an entry whose value is `value` as JSON.
    pub fn put_json<T: Serialize + ?Sized>(self, key: impl Into<String>, value: &T) -> Result<Self> {
        let key = key.into();
        match serde_json::to_vec(value) {
            Ok(json) => Ok(self.put(key, json)),
            Err(cause) => Err(Error::invalid(format!("the value for {} has no JSON form: {cause}", quoted(&key)))),
        }
    }

    /// Deletes an entry, if there is one.
    pub fn delete(self, key: impl Into<String>) -> Self {
        self.op(ChangeKind::Delete, key.into(), Vec::new())
    }

    /// Deletes every entry under `prefix`, however many. This applies before the commit's puts.
    pub fn delete_prefix(self, prefix: impl Into<String>) -> Self {
        self.op(ChangeKind::DeletePrefix, prefix.into(), Vec::new())
    }

    /// Says that data which lives elsewhere changed at `key`. No entry is altered.
    pub fn touch(self, key: impl Into<String>) -> Self {
        self.op(ChangeKind::Touch, key.into(), Vec::new())
    }

    /// Says that data which lives elsewhere changed under `prefix`. No entry is altered.
    pub fn touch_prefix(self, prefix: impl Into<String>) -> Self {
        self.op(ChangeKind::TouchPrefix, prefix.into(), Vec::new())
    }

    /// Names this commit, so that sending it again, from any process, returns the first version and writes nothing.
    ///
    /// The store remembers the name for as long as its history. Using it for other operations is
    /// [`Invalid`](ErrorKind::Invalid). Conditions are not compared, since a caller who tries again may have read its own
    /// write meanwhile. The library's own resends need no name.
    ///
    /// An attempt that got no answer may arrive late. If this process sent it, a [`Conflict`](ErrorKind::Conflict) on
    /// the retry shuts it out, which uses up the name. If another did, it can still apply, once, should an
    /// [`if_absent`](Self::if_absent) or [`if_present`](Self::if_present) come to hold again.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }

    /// Who the [history](crate::Store::log) is to say made it. By default that is this process's user and host.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.author = Some(author.into());
        self
    }

    /// Why it is made, for the history.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Checks the commit against every limit but the store's own, as sending it would.
    pub fn check(&self) -> Result<()> {
        if self.ops.is_empty() {
            return Err(Error::invalid("the commit has no operation; add a put, a delete or a touch"));
        }
        for (what, count) in [("operations", self.ops.len()), ("conditions", self.conditions.len())] {
            if count > Self::MAX_OPERATIONS {
                return Err(Error::invalid(format!("the commit has {count} {what}; the limit is 1,000, so split it")));
            }
        }
        self.conditions.iter().try_for_each(Condition::check)?;
        let mut seen = BTreeSet::new();
        for op in &self.ops {
            op.check()?;
            if !seen.insert((op.kind.is_prefix(), &op.key)) {
                return Err(Error::invalid(format!("the commit has two operations on {}; keep one", quoted(&op.key))));
            }
        }
        if self.bytes() > Self::MAX_BYTES {
            let bytes = self.bytes();
            return Err(Error::too_large(format!("the commit has {bytes} bytes; the limit is 16 MiB, so split it")));
        }
        if self.message.len() > Self::MAX_MESSAGE_BYTES {
            let bytes = self.message.len();
            return Err(Error::invalid(format!("the message has {bytes} bytes; shorten it to the limit of 4,096")));
        }
        self.author.iter().try_for_each(|author| check_name("author", author))?;
        self.idempotency_key.iter().try_for_each(|key| check_name("idempotency key", key))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.ops.iter().map(|op| op.key.len() + op.value.len()).sum()
    }

    /// Tells one commit from another under the same idempotency key. It is stored, so its recipe is fixed.
    pub(crate) fn fingerprint(&self) -> Id {
        let mut hasher = Sha256::new();
        for part in self.ops.iter().flat_map(|op| [op.kind.as_str().as_bytes(), op.key.as_bytes(), &op.value]) {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        hasher.finalize().iter().take(7).fold(1, |sum, &byte| sum << 8 | Id::from(byte))
    }

    pub(crate) fn require(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    pub(crate) fn op(mut self, kind: ChangeKind, key: String, value: Vec<u8>) -> Self {
        self.ops.push(Op { kind, key, value });
        self
    }
}

/// The condition that did not hold, as [`Error::failed_condition`] gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailedCondition {
    /// [`if_absent`](Commit::if_absent), of this key.
    Absent(String),
    /// [`if_present`](Commit::if_present), of this key.
    Present(String),
    /// [`if_version`](Commit::if_version), of this key.
    Version(String),
    /// [`if_unchanged`](Commit::if_unchanged), of this prefix.
    Unchanged(String),
    /// [`if_fence`](Commit::if_fence).
    Fence,
}

pub(crate) type Fences = Vec<Arc<dyn Fencing>>;

/// What sending a commit needs to know of the pin or claim behind a [`Fence`](crate::Fence).
pub(crate) trait Fencing: fmt::Debug + Send + Sync {
    fn namespace(&self) -> Id;
    /// Whether its node knows that it is lost. If not, the store has the last word.
    fn is_void(&self) -> bool;
    /// Whether it is past its deadline, and will never be renewed.
    fn is_over(&self) -> bool;
}

#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "it is public only to the server")]
pub enum Condition {
    Absent(String),
    Present(String),
    At(String, Version),
    /// Holds if the version is in the history, is not below the floor, and no later change affects the prefix.
    Unchanged(String, Version),
    /// Holds if this member has neither expired nor been removed. Its removal must wait for the commit.
    Member(Id),
}

impl Condition {
    pub(crate) fn version(&self) -> Option<Version> {
        match self {
            Self::At(_, version) | Self::Unchanged(_, version) => Some(*version),
            Self::Absent(_) | Self::Present(_) | Self::Member(_) => None,
        }
    }

    /// The error for a commit that this condition stopped.
    pub(crate) fn conflict(&self) -> Error {
        let cause = match self {
            Self::Absent(key) => format!("{} already exists", quoted(key)),
            Self::Present(key) => format!("{} does not exist", quoted(key)),
            Self::At(key, version) => format!("{} is not at version {version}", quoted(key)),
            Self::Unchanged(prefix, since) => {
                format!("something under {} changed after version {since}, or that version is pruned", quoted(prefix))
            }
            Self::Member(_) => "the fence refused the write, because its pin or claim has been lost".to_owned(),
        };
        let failed = match self.clone() {
            Self::Absent(key) => FailedCondition::Absent(key),
            Self::Present(key) => FailedCondition::Present(key),
            Self::At(key, _) => FailedCondition::Version(key),
            Self::Unchanged(prefix, _) => FailedCondition::Unchanged(prefix),
            Self::Member(_) => FailedCondition::Fence,
        };
        Error::new(ErrorKind::Conflict, format!("{cause}; nothing was written, so read again and decide again"))
            .with_failed_condition(failed)
    }

    fn check(&self) -> Result<()> {
        match self {
            Self::Absent(key) | Self::Present(key) | Self::At(key, _) => check_key(key),
            Self::Unchanged(prefix, _) => check_prefix(prefix),
            Self::Member(_) => Ok(()),
        }
    }
}

#[derive(Clone, derive_more::Debug)]
#[debug("{} {key:?}", kind.as_str())]
pub struct Op {
    pub(crate) kind: ChangeKind,
    pub(crate) key: String,
    /// Empty for everything but a put.
    pub(crate) value: Vec<u8>,
}

impl Op {
    fn check(&self) -> Result<()> {
        if self.kind.is_prefix() { check_prefix(&self.key) } else { check_key(&self.key) }?;
        if self.value.len() > Commit::MAX_VALUE_BYTES {
            return Err(Error::too_large(format!(
                "the value for {} has {} bytes; the limit is 1 MiB, so split it or store it elsewhere",
                quoted(&self.key),
                self.value.len()
            )));
        }
        Ok(())
    }
}
