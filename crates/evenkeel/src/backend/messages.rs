//! The requests and replies of [`Backend`](super::Backend).

use std::sync::Arc;
use std::time::Duration;

use crate::change::{Change, ChangeKind};
use crate::commit::{Condition, Op};
use crate::entry::Entry;
use crate::key::KeyRange;
use crate::version::{Id, Revision, Version};

/// One attempt at a commit.
#[derive(Clone, Debug)]
pub struct Write {
    /// New for each attempt: a retry that reused it could hide a failover.
    pub commit: Id,
    /// The same for each attempt. The store remembers it, with the fingerprint.
    pub request: [u8; 16],
    pub fingerprint: Id,
    pub conditions: Vec<Condition>,
    /// Prefix deletes come first. Everything but a put leaves a mark: the newest revision for its kind and key.
    pub ops: Arc<[Op]>,
    /// Inbox rows to delete. If there are some, and all are gone already, the outcome is [`Outcome::Taken`].
    pub inbox: Vec<i64>,
    pub patience: Duration,
}

#[derive(Debug)]
pub enum Outcome {
    Applied(Version),
    /// The store knows the request already, and did nothing.
    Replayed {
        version: Version,
        fingerprint: Id,
    },
    /// The condition at this index is the first that failed.
    Refused(usize),
    /// Another node moved the inbox rows first.
    Taken,
}

/// The state of a namespace, which comes with every read.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub version: Version,
    /// What changed after this revision is still on record.
    pub floor: Revision,
    /// Members report at once on anything that bears on revisions up to this one.
    pub roll_call: Revision,
    /// The highest id in the inbox.
    pub inbox: Option<i64>,
    pub has_expired_members: bool,
}

#[derive(Clone, Debug)]
pub struct Pull {
    /// Changes are returned only if this is in the history, and not below the floor.
    pub since: Option<Version>,
    /// Prefixes whose values are wanted.
    pub mirror: Arc<[String]>,
    /// More versions to look for. All are of this namespace.
    pub verify: Vec<Version>,
    pub patience: Duration,
}

impl Pull {
    /// Asks for no changes: only for the head, and about these versions.
    pub fn about(verify: Vec<Version>) -> Self {
        Self { since: None, mirror: Arc::default(), verify, patience: super::PATIENCE }
    }

    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.since.iter().chain(&self.verify).copied()
    }

    pub fn mirrors(&self, key: &str) -> bool {
        self.mirror.iter().any(|prefix| key.starts_with(prefix))
    }
}

#[derive(Debug)]
pub struct Pulled {
    pub head: Head,
    /// Those of [`Pull::versions`] that have a commit record.
    pub known: Vec<Version>,
    /// The newer marks, and a put for each newer entry, in any order.
    pub changes: Vec<Change>,
    /// The newer entries that are under a mirrored prefix.
    pub entries: Vec<Entry>,
}

/// What the store can say of a version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Known,
    Pruned,
    Unknown,
}

impl Pulled {
    pub fn new(head: Head) -> Self {
        Self { head, known: Vec::new(), changes: Vec::new(), entries: Vec::new() }
    }

    pub fn standing(&self, version: Version) -> Standing {
        if version.namespace != self.head.version.namespace {
            Standing::Unknown
        } else if version.revision < self.head.floor {
            Standing::Pruned
        } else if self.known.contains(&version) {
            Standing::Known
        } else {
            Standing::Unknown
        }
    }

    pub fn add_change(&mut self, kind: ChangeKind, key: &str, revision: Revision) {
        self.changes.push(Change { revision, kind, key: key.to_owned() });
    }

    pub fn add_entry(&mut self, entry: Entry) {
        self.add_change(ChangeKind::Put, entry.key(), entry.version().revision);
        self.entries.push(entry);
    }
}

#[derive(Clone, Debug)]
pub struct Scan {
    /// Sorted and disjoint.
    pub ranges: Vec<KeyRange>,
    /// The most entries from each range.
    pub limit: i64,
    /// The longest silence allowed. The whole scan may take any time.
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Pruned {
    /// How far the floor rose.
    pub commits: i64,
    /// Whether any of the three batches was full.
    pub has_more: bool,
}

impl Pruned {
    pub fn new(commits: i64, marks_removed: i64, records_removed: i64) -> Self {
        Self { commits, has_more: commits.max(marks_removed).max(records_removed) >= super::PRUNE_BATCH }
    }
}

/// A touch as an outside writer left it: not yet known to be a valid key.
#[derive(Clone, Debug)]
pub struct InboxRow {
    pub id: i64,
    pub touched: Option<Vec<u8>>,
    pub is_prefix: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hints {
    /// Writers send them, and subscribers hear them.
    Sent,
    /// Subscribers notice commits by themselves, so nothing is sent. Each gets one probe, once it can read the store.
    Observed,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// The head is at least here.
    Hint { sender: Id, revision: Revision },
    /// Something happened, but not in a form that this release knows.
    Vague,
    /// Someone is waiting for reports.
    RollCall,
    /// Tests the subscription with this id.
    Probe(Id),
}

impl Signal {
    /// The text that travels on a shared channel.
    pub fn encode(self) -> String {
        match self {
            Self::Hint { sender, revision } => format!("hint {sender} {revision}"),
            Self::Vague => String::new(),
            Self::RollCall => "roll-call".to_owned(),
            Self::Probe(_) => "probe".to_owned(),
        }
    }

    pub fn decode(text: &str) -> Self {
        let hint = || {
            let (sender, revision) = text.strip_prefix("hint ")?.split_once(' ')?;
            Some(Self::Hint { sender: sender.parse().ok()?, revision: revision.parse().ok()? })
        };
        if text == "roll-call" { Self::RollCall } else { hint().unwrap_or(Self::Vague) }
    }
}

#[derive(Clone, Debug)]
pub struct MemberRecord {
    pub id: Id,
    /// Rises with each renewal, so that a late one cannot replace a newer report.
    pub sequence: i64,
    pub lease: Duration,
    /// JSON that the backend does not read.
    pub report: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Renewal {
    Renewed,
    /// The member expired or was removed.
    Lost,
    /// The member lasts until its present lease ends.
    Evicted,
}

#[derive(Clone, Debug)]
pub struct MemberRow {
    pub id: Id,
    pub sequence: i64,
    /// What is left of the lease by the store's clock: `None` once it has ended.
    pub remaining: Option<Duration>,
    pub is_evicted: bool,
    pub report: String,
}

/// A lease's remainder, from a count of milliseconds that may be negative.
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))]
pub(crate) fn remaining(milliseconds: i64) -> Option<Duration> {
    (milliseconds > 0).then(|| Duration::from_millis(milliseconds.cast_unsigned()))
}

/// A duration for SQL. The cap of some thirty years keeps a date in range when it is added or subtracted.
#[cfg(any(feature = "sqlite", feature = "__network"))]
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis().min(1_000_000_000_000) as i64
}
