//! The changes that a node has pulled most recently.

use std::collections::{BTreeSet, VecDeque};

use crate::change::Change;
use crate::version::Revision;

#[derive(Default)]
pub(crate) struct ChangeLog {
    /// In order of revision.
    changes: VecDeque<Change>,
    /// Everything after this revision is here.
    floor: Revision,
}

impl ChangeLog {
    /// The most changes kept, and so the most that one answer holds.
    pub(crate) const CAPACITY: usize = 10_000;

    pub(crate) fn starting_at(floor: Revision) -> Self {
        Self { changes: VecDeque::new(), floor }
    }

    pub(crate) fn extend(&mut self, changes: &[Change]) {
        for change in changes {
            if self.is_full() {
                self.floor = self.changes.pop_front().map_or(self.floor, |oldest| oldest.revision);
            }
            self.changes.push_back(change.clone());
        }
    }

    /// Whether it is full, so that more changes than it holds have come since any revision that it does not reach.
    pub(crate) fn is_full(&self) -> bool {
        self.changes.len() == Self::CAPACITY
    }

    /// The last change of each kind to each key, in order. `None` if the log does not reach back that far.
    pub(crate) fn since(&self, revision: Revision, prefix: &str) -> Option<Vec<Change>> {
        if revision < self.floor {
            return None;
        }
        let mut seen = BTreeSet::new();
        let newer = self.changes.iter().rev().take_while(|change| change.revision > revision);
        let last = newer.filter(|change| change.affects_prefix(prefix) && seen.insert((change.kind, &change.key)));
        let mut changes: Vec<_> = last.cloned().collect();
        changes.reverse();
        Some(changes)
    }
}
