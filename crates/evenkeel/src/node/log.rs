//! The changes that a node has pulled most recently.

use std::collections::{BTreeSet, VecDeque};

use crate::model::{Change, Revision};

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ChangeKind;

    fn put(revision: Revision, key: &str) -> Change {
        Change { revision, kind: ChangeKind::Put, key: key.to_owned() }
    }

    #[test]
    fn each_key_is_listed_once_by_its_last_change() {
        let mut log = ChangeLog::starting_at(1);
        log.extend(&[put(2, "a/1"), put(3, "a/2"), put(4, "b/1"), put(5, "a/1")]);
        assert_eq!(log.since(1, "a/"), Some(vec![put(3, "a/2"), put(5, "a/1")]));
        assert_eq!(log.since(0, "a/"), None);
    }

    #[test]
    fn a_revision_of_which_a_part_was_forgotten_cannot_be_listed() {
        let mut log = ChangeLog::default();
        log.extend(&(0..=ChangeLog::CAPACITY).map(|n| put(1, &n.to_string())).collect::<Vec<_>>());
        assert_eq!((log.since(0, ""), log.since(1, "")), (None, Some(Vec::new())));
    }
}
