//! A node's copy of the entries. Cloning it is cheap, and a change copies only the path to its key.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::Bound;

use foldhash::fast::RandomState;
use imbl::shared_ptr::DefaultSharedPtr;
use imbl::{GenericHashMap, OrdSet};

use crate::change::{Change, ChangeKind};
use crate::entry::Entry;
use crate::key::KeyRange;

#[derive(Clone, Default)]
pub(crate) struct Mirror {
    by_hash: GenericHashMap<ByKey, (), RandomState, DefaultSharedPtr>,
    in_order: OrdSet<ByKey>,
}

impl Mirror {
    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        self.by_hash.get_key_value(key.as_bytes()).map(|(entry, ())| &entry.0)
    }

    pub(crate) fn range(&self, range: KeyRange) -> impl Iterator<Item = &Entry> + use<'_> {
        let bounds = (Bound::Included(&range.start[..]), Bound::Excluded(&range.end[..]));
        self.in_order.range::<_, [u8]>(bounds).map(|entry| &entry.0)
    }

    pub(crate) fn len(&self) -> usize {
        self.by_hash.len()
    }

    pub(crate) fn insert(&mut self, entry: Entry) {
        self.remove(entry.key_bytes());
        self.by_hash.insert(ByKey(entry.clone()), ());
        self.in_order.insert(ByKey(entry));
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
        entries.into_iter().for_each(|entry| self.insert(entry));
    }

    fn remove(&mut self, key: &[u8]) {
        if self.by_hash.contains_key(key) {
            self.by_hash.remove(key);
            self.in_order.remove(key);
        }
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

impl Hash for ByKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key_bytes().hash(state);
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
