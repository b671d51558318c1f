//! A node's copy of the entries. Cloning it is cheap, and a change copies only the path to its key.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::Bound;

use imbl::OrdSet;

use super::hash_index::HashIndex;
use crate::change::{Change, ChangeKind};
use crate::entry::Entry;
use crate::key::KeyRange;

#[derive(Clone, Default)]
pub(crate) struct Mirror {
    by_hash: HashIndex,
    in_order: OrdSet<ByKey>,
}

impl Mirror {
    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        self.by_hash.get(key.as_bytes())
    }

    pub(crate) fn range(&self, range: KeyRange) -> impl Iterator<Item = &Entry> + use<'_> {
        let bounds = (Bound::Included(&range.start[..]), Bound::Excluded(&range.end[..]));
        self.in_order.range::<_, [u8]>(bounds).map(|entry| &entry.0)
    }

    pub(crate) fn len(&self) -> usize {
        self.by_hash.len()
    }

    /// Applies a pull. Deletes go first: whatever was written again after one is among the entries.
    pub(crate) fn apply(&mut self, changes: &[Change], entries: Vec<Entry>) {
        for change in changes {
            match change.kind {
                ChangeKind::Delete => self.remove(change.key.as_bytes()),
                ChangeKind::DeletePrefix => {
                    self.clone().range(KeyRange::under(&change.key)).for_each(|entry| self.remove(entry.key_bytes()));
                }
                ChangeKind::Put | ChangeKind::Touch | ChangeKind::TouchPrefix => {}
            }
        }
        for entry in entries {
            self.in_order.remove(entry.key_bytes());
            self.in_order.insert(ByKey(entry.clone()));
            self.by_hash.insert(entry);
        }
    }

    fn remove(&mut self, key: &[u8]) {
        if self.by_hash.get(key).is_some() {
            self.by_hash.remove(key);
            self.in_order.remove(key);
        }
    }
}

/// A mirror that is being loaded. Its hash table is built once, at the end, when its size is known.
#[derive(Default)]
pub(crate) struct Loading(OrdSet<ByKey>);

impl Loading {
    pub(crate) fn add(&mut self, entry: Entry) {
        self.0.insert(ByKey(entry));
    }

    pub(crate) fn finish(self) -> Mirror {
        Mirror { by_hash: HashIndex::of(self.0.iter().map(|entry| &entry.0), self.0.len()), in_order: self.0 }
    }
}

#[derive(Clone)]
struct ByKey(Entry);

impl Borrow<[u8]> for ByKey {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.0.key_bytes()
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key_bytes().cmp(other.0.key_bytes())
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByKey {}
