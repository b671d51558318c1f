//! What a member says of itself. It is stored as JSON, so fields may be added but never changed.

use serde::{Deserialize, Serialize};

use crate::version::{Revision, Version};

/// The most pins, and the most unfinished keys, that a report lists. The rest are folded into one wider item.
pub(super) const LISTED: usize = 100;

/// A member's whole state, so that any report repairs the loss of those before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    pub(super) name: String,
    pub(super) release: String,
    /// `None` until the first load has finished.
    pub(super) version: Option<Version>,
    /// The node answers no more reads, and stays only for what it holds.
    pub(super) is_stopped: bool,
    pub(super) pins: Vec<ReportedPin>,
    pub(super) work: Vec<ReportedWork>,
    pub(super) claims: Vec<String>,
    /// Claims that the member is trying for.
    pub(super) bids: Vec<String>,
    pub(super) intents: Vec<Target>,
    pub(super) audit: Option<Audit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ReportedPin {
    pub(super) prefix: String,
    pub(super) revision: Revision,
    pub(super) follower: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ReportedWork {
    pub(super) target: Target,
    /// The first revision that it may not reflect.
    pub(super) need: Revision,
    pub(super) error: Option<String>,
}

/// A key or a prefix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Target {
    pub(super) key: String,
    pub(super) is_prefix: bool,
}

/// The answer to a request to verify: a digest of the mirror, less whatever changed after `since`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Audit {
    pub(super) since: Version,
    pub(super) prefixes: Vec<String>,
    pub(super) left_out: Vec<Target>,
    pub(super) digest: String,
}

impl Target {
    pub(super) fn overlaps(&self, prefix: &str) -> bool {
        self.key.starts_with(prefix) || self.is_prefix && prefix.starts_with(&self.key)
    }
}

impl Report {
    /// A report that cannot be read has no version, so its member blocks every settle until it expires.
    pub(super) fn decode(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|_| Self { name: "(unreadable)".to_owned(), ..Self::default() })
    }

    pub(super) fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether a settle up to `revision` would find nothing in the way.
    pub(super) fn is_clear_up_to(&self, revision: Revision) -> bool {
        self.bearing_on(revision) == (Some(revision), Vec::new(), Vec::new())
    }

    /// The part that matters to settles up to `revision`. A report that changes nothing here can wait.
    pub(super) fn bearing_on(&self, revision: Revision) -> (Option<Revision>, Vec<&ReportedPin>, Vec<&ReportedWork>) {
        (
            self.version.map(|version| version.revision.min(revision)),
            self.pins.iter().filter(|pin| pin.revision < revision).collect(),
            self.work.iter().filter(|work| work.need <= revision).collect(),
        )
    }
}
