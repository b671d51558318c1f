//! Entries in the order of their keys, cheap to copy and change, and quick to build from a scan.
//!
//! The tree holds runs of entries, not entries, so that a load makes one insert for each run.

use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;

use crate::model::{Entry, KeyRange};

/// A run is made this long, and is split when it has doubled.
const RUN: usize = 64;

/// Each run is filed under a bound: no key in it is lower, and every key in the runs before it is.
#[derive(Clone, Default)]
pub(super) struct OrderedIndex(OrdMap<Arc<[u8]>, Arc<Vec<Entry>>>);

impl OrderedIndex {
    /// The entries must be in order, and no two may have one key.
    pub(super) fn of(entries: Vec<Entry>) -> Self {
        let (mut index, mut entries) = (Self::default(), entries.into_iter());
        while entries.len() > 0 {
            index.file(entries.by_ref().take(RUN).collect());
        }
        index
    }

    pub(super) fn range(&self, KeyRange { start, end }: KeyRange) -> impl Iterator<Item = &Entry> + use<'_> {
        let first = self.0.get_prev(&start[..]).map_or(Bound::Unbounded, |(bound, _)| Bound::Included(&**bound));
        let runs = self.0.range::<_, [u8]>((first, Bound::Unbounded));
        runs.flat_map(move |(_, run)| &run[run.partition_point(|entry| entry.key_bytes() < &start[..])..])
            .take_while(move |entry| entry.key_bytes() < &end[..])
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        let Some((_, run)) = self.0.get_prev_mut(entry.key_bytes()) else {
            // Under the lowest bound, so that keys which arrive in falling order share a run.
            self.0.insert(Arc::default(), Arc::new(vec![entry]));
            return;
        };
        let run = Arc::make_mut(run);
        match run.binary_search_by(|held| held.key_bytes().cmp(entry.key_bytes())) {
            Ok(position) => run[position] = entry,
            Err(position) => run.insert(position, entry),
        }
        if run.len() >= 2 * RUN {
            let upper = run.split_off(RUN);
            self.file(upper);
        }
    }

    pub(super) fn remove(&mut self, key: &[u8]) {
        let Some((bound, run)) = self.0.get_prev_mut(key) else { return };
        if let Ok(position) = run.binary_search_by(|held| held.key_bytes().cmp(key)) {
            Arc::make_mut(run).remove(position);
        }
        if run.is_empty() {
            let bound = bound.clone();
            self.0.remove(&bound);
        }
    }

    fn file(&mut self, run: Vec<Entry>) {
        if let Some(first) = run.first() {
            self.0.insert(first.key_bytes().into(), Arc::new(run));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::Version;

    fn entry(key: &str, revision: i64) -> Entry {
        Entry::new(key, b"", Version { namespace: 1, revision, commit: 1 }, (1, 1))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 40, ..ProptestConfig::default() })]

        #[test]
        fn it_and_its_copies_agree_with_a_plain_map(
            loaded in btree_set("[c-f]{4}", 0..150),
            steps in vec(("[a-h]{1,4}", 0..40u8), 0..1500),
        ) {
            let mut map: BTreeMap<_, _> = loaded.iter().map(|key| (key.clone(), entry(key, 0))).collect();
            let mut index = OrderedIndex::of(map.values().cloned().collect());
            let copy = index.clone();
            for (revision, (key, action)) in (1..).zip(steps) {
                let under: Vec<_> = map.values().filter(|held| held.key().starts_with(&key)).cloned().collect();
                prop_assert!(index.range(KeyRange::under(&key)).eq(&under));
                if action == 0 {
                    for held in &under {
                        index.remove(held.key_bytes());
                        map.remove(held.key());
                    }
                } else {
                    index.insert(entry(&key, revision));
                    map.insert(key.clone(), entry(&key, revision));
                }
            }
            prop_assert!(index.range(KeyRange::under("")).eq(map.values()));
            prop_assert!(copy.range(KeyRange::under("")).map(Entry::key).eq(&loaded));
        }
    }
}
