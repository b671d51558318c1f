//! A node's copy of the entries. Cloning it is cheap, and a change copies only the path to its key.

mod hash_index;
mod ordered_index;
mod published;
mod snapshot;

use sha2::{Digest, Sha256};

use self::hash_index::{HashIndex, Hashed};
use self::ordered_index::OrderedIndex;
pub(crate) use self::published::Published;
pub use self::snapshot::*;
use crate::model::{Change, ChangeKind, Entry, KeyRange, Target};

#[derive(Clone, Default)]
pub(crate) struct Mirror {
    by_hash: HashIndex,
    in_order: OrderedIndex,
}

impl Mirror {
    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        self.by_hash.get(key.as_bytes())
    }

    pub(crate) fn range(&self, range: KeyRange) -> impl Iterator<Item = &Entry> + use<'_> {
        self.in_order.range(range)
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
            self.in_order.insert(entry.clone());
            self.by_hash.insert(entry);
        }
    }

    /// A digest of the entries under `prefixes`, less those left out. Members of different releases must agree on this recipe.
    pub(crate) fn digest(&self, prefixes: &[String], left_out: &[Target]) -> String {
        let mut mirror = self.clone();
        let deletes = left_out.iter().map(|Target { key, is_prefix }| {
            let kind = if *is_prefix { ChangeKind::DeletePrefix } else { ChangeKind::Delete };
            Change { revision: 0, kind, key: key.clone() }
        });
        mirror.apply(&deletes.collect::<Vec<_>>(), Vec::new());
        let mut hasher = Sha256::new();
        for entry in prefixes.iter().flat_map(|prefix| mirror.range(KeyRange::under(prefix))) {
            let (version, created) = (entry.version(), entry.created());
            let lengths = [entry.key_bytes().len() as i64, entry.value().len() as i64];
            for number in [version.revision, version.commit, created.revision, created.commit].iter().chain(&lengths) {
                hasher.update(number.to_be_bytes());
            }
            hasher.update(entry.key_bytes());
            hasher.update(entry.value());
        }
        hex::encode(&hasher.finalize()[..16])
    }

    fn remove(&mut self, key: &[u8]) {
        if self.by_hash.get(key).is_some() {
            self.by_hash.remove(key);
            self.in_order.remove(key);
        }
    }
}

/// A mirror that is being loaded, in key order. Its indexes are built once, at the end, when their size is known.
#[derive(Default)]
pub(crate) struct Loading {
    hashed: Hashed,
    in_order: Vec<Entry>,
}

impl Loading {
    pub(crate) fn add(&mut self, entry: Entry) {
        self.hashed.add(entry.clone());
        self.in_order.push(entry);
    }

    pub(crate) fn finish(self) -> Mirror {
        Mirror { by_hash: self.hashed.into_index(self.in_order.len()), in_order: OrderedIndex::of(self.in_order) }
    }
}
