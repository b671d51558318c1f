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
            if self.changes.len() == Self::CAPACITY {
                self.floor = self.changes.pop_front().map_or(self.floor, |oldest| oldest.revision);
            }
            self.changes.push_back(change.clone());
        }
    }

    /// The last change of each kind to each key, in order. `None` if the log does not reach back that far.
    pub(crate) fn since(&self, revision: Revision, prefix: &str) -> Option<Vec<Change>> {
        let mut seen = BTreeSet::new();
        let newer = self.changes.iter().rev().take_while(|change| change.revision > revision);
        let last = newer.filter(|change| change.affects_prefix(prefix) && seen.insert((change.kind, &change.key)));
        let mut changes: Vec<_> = (revision >= self.floor).then_some(last)?.cloned().collect();
        changes.reverse();
        Some(changes)
    }
}
