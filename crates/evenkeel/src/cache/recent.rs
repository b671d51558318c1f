//! The changes that running loads must be checked against.

use std::collections::VecDeque;

use super::index::{Dependency, Index};
use crate::model::Change;

/// The most changes kept. A load that outlasts them counts as overtaken.
const KEPT: usize = 100_000;

/// Counts the pulls that brought changes.
pub(super) type Epoch = u64;

/// They are indexed, so that a check costs what concerns the load and not all that has changed.
#[derive(Default)]
pub(super) struct Recent {
    epoch: Epoch,
    /// What changed in the latest epochs, up to and including the present one.
    epochs: VecDeque<Vec<Dependency>>,
    index: Index,
    len: usize,
}

impl Recent {
    pub(super) fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Begins an epoch. `oldest_load` is the one in which the oldest running load began.
    pub(super) fn push(&mut self, changes: &[Change], oldest_load: Option<Epoch>) {
        if oldest_load.is_none() || changes.len() > KEPT {
            return self.push_unknown();
        }
        let changed: Vec<_> = changes.iter().map(Dependency::from).collect();
        self.epoch += 1;
        self.len += changed.len();
        self.index.add(self.epoch, &changed);
        self.epochs.push_back(changed);
        self.trim(oldest_load);
    }

    /// Begins an epoch that overtakes every running load.
    pub(super) fn push_unknown(&mut self) {
        *self = Self { epoch: self.epoch + 1, ..Self::default() };
    }

    pub(super) fn trim(&mut self, oldest_load: Option<Epoch>) {
        let needed = oldest_load.map_or(0, |began| self.epoch - began);
        while self.epochs.len() as Epoch > needed || self.len > KEPT {
            let oldest = self.epoch + 1 - self.epochs.len() as Epoch;
            let changed = self.epochs.pop_front().unwrap_or_default();
            self.len -= changed.len();
            self.index.remove(oldest, changed);
        }
    }

    /// The first epoch after `began` with a change that hits these dependencies, or may have.
    pub(super) fn overtaken_at(&self, began: Epoch, dependencies: &[Dependency]) -> Option<Epoch> {
        match self.epoch - began {
            0 => None,
            since if since > self.epochs.len() as Epoch => Some(began + 1),
            _ => dependencies.iter().flat_map(|name| self.index.overlapping(name)).filter(|at| *at > began).min(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ChangeKind;

    fn touch(key: &str) -> [Change; 1] {
        [Change { revision: 1, kind: ChangeKind::Touch, key: key.to_owned() }]
    }

    #[test]
    fn a_load_is_overtaken_by_the_first_later_change_to_what_it_depends_on() {
        let mut recent = Recent::default();
        ["a/1", "b/1", "a/2"].into_iter().for_each(|key| recent.push(&touch(key), Some(0)));
        let overtaken = |began, prefix: &str| recent.overtaken_at(began, &[Dependency::Prefix(prefix.into())]);
        assert_eq!([overtaken(0, "a/"), overtaken(1, "a/"), overtaken(2, "b/")], [Some(1), Some(3), None]);
    }

    #[test]
    fn a_reset_overtakes_every_load() {
        let mut recent = Recent::default();
        recent.push_unknown();
        assert_eq!([0, 1].map(|began| recent.overtaken_at(began, &[])), [Some(1), None]);
    }
}
