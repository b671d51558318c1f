//! How far a staged change has come, as it is stored and as users see it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// How far a staged change has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress(pub(super) Record);

impl Progress {
    /// All the states, in the order first given.
    pub fn states(&self) -> &[String] {
        &self.0.states
    }

    /// The entry's present state.
    pub fn state(&self) -> &str {
        self.0.state()
    }

    /// Whether the change is on its way back to its first state.
    pub fn is_turning_back(&self) -> bool {
        self.0.is_turning_back
    }

    /// Why the present step last failed, if it has.
    pub fn error(&self) -> Option<&str> {
        self.0.error.as_deref()
    }
}

/// The JSON at `evenkeel/staged/` and the entry's key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) states: Vec<String>,
    pub(super) position: usize,
    pub(super) is_turning_back: bool,
    pub(super) attempts: u32,
    pub(super) error: Option<String>,
    /// What a later release has added, which must survive a step that this one runs.
    #[serde(flatten)]
    pub(super) unknown: Map<String, Value>,
}

impl Record {
    pub(super) fn state(&self) -> &str {
        self.states.get(self.position).map_or("", String::as_str)
    }

    pub(super) fn next(&self) -> Option<usize> {
        let next = if self.is_turning_back { self.position.checked_sub(1) } else { self.position.checked_add(1) };
        next.filter(|next| *next < self.states.len())
    }
}
