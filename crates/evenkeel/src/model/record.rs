//! What the history says of a commit.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use super::{Change, Version};

/// One commit, as the history has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The commit's version.
    pub version: Version,
    /// When it was applied: by the store's clock where there is SQL, and otherwise by its writer's.
    pub time: SystemTime,
    /// Who made it.
    pub author: String,
    /// Why, or nothing.
    pub message: String,
    /// Its operations. Touches past the first 100 are listed as one touch of everything.
    pub changes: Vec<Change>,
    /// False if the values that it replaced were too many or too large to keep.
    pub has_values: bool,
    /// What it did to each entry, in key order. [`Store::log`](crate::Store::log) leaves this empty.
    pub diffs: Vec<Diff>,
}

/// One entry, just before a commit and just after it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// The key.
    pub key: String,
    /// What the commit replaced.
    pub before: PastValue,
    /// What it left.
    pub after: PastValue,
}

/// What a key held at some version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PastValue {
    /// It had no entry.
    Absent,
    /// This value.
    Value(Vec<u8>),
    /// A value that has been [purged](crate::Store::purge).
    Purged,
    /// A gap in the history hides it.
    Unknown,
}

/// One page of the history, from the newest commit back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    /// The head when it was read.
    pub version: Version,
    /// The commits that were asked for.
    pub records: Vec<Record>,
    /// The revisions in this stretch of which nothing is known, newest first. They have been pruned, or were written with
    /// history off or by release 0.1.0.
    pub gaps: Vec<RangeInclusive<u64>>,
    /// If there may be more, what to pass as `before` for the next page.
    pub next: Option<u64>,
}

impl Log {
    /// The most records in a page.
    pub const MAX_RECORDS: usize = 1000;
}

/// How much history a namespace keeps. The oldest goes first, once either limit is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HistoryRetention {
    /// 30 days by default.
    pub max_age: Duration,
    /// 64 MiB by default. In memory, and on ZooKeeper and PD, there is never more than 8 MiB.
    pub max_bytes: u64,
}

impl Default for HistoryRetention {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(30 * 24 * 3600), max_bytes: 64 << 20 }
    }
}
