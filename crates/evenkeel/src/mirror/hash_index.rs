//! A hash table of entries that is as quick to read as a plain one, and cheap to copy and change.
//!
//! It is split into small shards, reached through two levels of pointers. A change copies one shard and the two short
//! lists above it, whatever the number of entries.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::model::Entry;

const SHARDS_PER_GROUP: usize = 32;
/// When the mean shard grows past this, there are made four times as many.
const SHARD_ENTRIES: usize = 256;

type Group = [Arc<HashTable<Entry>>; SHARDS_PER_GROUP];

#[derive(Clone)]
pub(super) struct HashIndex {
    hasher: RandomState,
    /// Their number is a power of two.
    groups: Arc<[Arc<Group>]>,
    len: usize,
}

/// Entries that were hashed as they came, while their keys were still in the processor's cache.
#[derive(Default)]
pub(super) struct Hashed {
    hasher: RandomState,
    entries: Vec<(u64, Entry)>,
}

impl Hashed {
    /// No two entries may have one key.
    pub(super) fn add(&mut self, entry: Entry) {
        self.entries.push((hash(&self.hasher, entry.key_bytes()), entry));
    }

    /// Builds the table with room for this many entries.
    pub(super) fn into_index(self, room: usize) -> HashIndex {
        let (hasher, len) = (self.hasher, self.entries.len());
        let shards = room.div_ceil(SHARD_ENTRIES).next_power_of_two().max(SHARDS_PER_GROUP);
        let mut tables: Vec<_> = (0..shards).map(|_| HashTable::with_capacity(room / shards * 5 / 4)).collect();
        for (hash, entry) in self.entries {
            tables[shard(hash) % shards].insert_unique(hash, entry, rehash(&hasher));
        }
        let group =
            |tables: &mut [_]| Arc::new(std::array::from_fn(|index| Arc::new(std::mem::take(&mut tables[index]))));
        HashIndex { hasher, groups: tables.chunks_mut(SHARDS_PER_GROUP).map(group).collect(), len }
    }
}

impl HashIndex {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn get(&self, key: &[u8]) -> Option<&Entry> {
        let hash = hash(&self.hasher, key);
        let (group, shard) = self.locate(hash);
        self.groups.get(group)?[shard].find(hash, |entry| entry.key_bytes() == key)
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        if self.len >= self.groups.len() * SHARDS_PER_GROUP * SHARD_ENTRIES {
            let entries = self.groups.iter().flat_map(|group| group.iter()).flat_map(|shard| shard.iter());
            let mut hashed = Hashed::default();
            entries.for_each(|entry| hashed.add(entry.clone()));
            *self = hashed.into_index(self.len * 4);
        }
        self.remove(entry.key_bytes());
        let (hasher, hash) = (self.hasher.clone(), hash(&self.hasher, entry.key_bytes()));
        self.shard_mut(hash).insert_unique(hash, entry, rehash(&hasher));
        self.len += 1;
    }

    /// Copies nothing if the key is not there.
    pub(super) fn remove(&mut self, key: &[u8]) {
        let hash = hash(&self.hasher, key);
        if self.get(key).is_some()
            && let Ok(found) = self.shard_mut(hash).find_entry(hash, |entry| entry.key_bytes() == key)
        {
            found.remove();
            self.len -= 1;
        }
    }

    fn shard_mut(&mut self, hash: u64) -> &mut HashTable<Entry> {
        let (group, shard) = self.locate(hash);
        Arc::make_mut(&mut Arc::make_mut(&mut Arc::make_mut(&mut self.groups)[group])[shard])
    }

    #[inline]
    fn locate(&self, hash: u64) -> (usize, usize) {
        ((shard(hash) / SHARDS_PER_GROUP) & (self.groups.len() - 1), shard(hash) % SHARDS_PER_GROUP)
    }
}

impl Default for HashIndex {
    fn default() -> Self {
        Hashed::default().into_index(0)
    }
}

#[inline]
fn hash(hasher: &RandomState, key: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(key);
    hasher.finish()
}

fn rehash(hasher: &RandomState) -> impl Fn(&Entry) -> u64 {
    |entry| hash(hasher, entry.key_bytes())
}

/// A shard's own table uses the lowest bits and the highest seven, so the shard is chosen by those between.
#[inline]
fn shard(hash: u64) -> usize {
    (hash >> 28) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Version;

    #[test]
    fn a_copy_keeps_its_entries_while_the_original_grows_and_shrinks() {
        let entry = |n: usize, value: &[u8]| {
            Entry::new(&n.to_string(), value, Version { namespace: 1, revision: 1, commit: 1 }, (1, 1))
        };
        let value = |index: &HashIndex, n: usize| index.get(n.to_string().as_bytes()).map(|e| e.value().to_vec());
        let mut index = HashIndex::default();
        (0..1000).for_each(|n| index.insert(entry(n, b"old")));
        let copy = index.clone();
        (500..20_000).for_each(|n| index.insert(entry(n, b"new")));
        (0..100).for_each(|n| index.remove(n.to_string().as_bytes()));

        assert!(index.groups.len() > copy.groups.len());
        assert_eq!((copy.len(), index.len()), (1000, 19_900));
        for n in 0..20_000 {
            assert_eq!(value(&copy, n), (n < 1000).then(|| b"old".to_vec()));
            assert_eq!(value(&index, n), (n >= 100).then(|| if n < 500 { b"old" } else { b"new" }.to_vec()));
        }
    }
}
