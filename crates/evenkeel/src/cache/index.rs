//! What values depend on, and the way back from a change to those values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::Change;

/// Where a loader names what its value is built from. Clones add to the same list.
///
/// A loader that reads another cache names what that value is built from too.
#[derive(Clone, Debug, Default)]
pub struct Dependencies(pub(super) Arc<Mutex<Vec<Dependency>>>);

impl Dependencies {
    /// The value must be dropped when this key is written, deleted or touched.
    pub fn key(&self, key: impl Into<String>) {
        self.0.lock().push(Dependency::Key(key.into().into()));
    }

    /// The value must be dropped when anything under this prefix is.
    pub fn prefix(&self, prefix: impl Into<String>) {
        self.0.lock().push(Dependency::Prefix(prefix.into().into()));
    }

    /// The value is built from nothing that changes, or may last until it expires. A loader that says nothing at all
    /// gets a warning in the log, once for each cache.
    pub fn none(&self) {
        self.0.lock().push(Dependency::Nothing);
    }
}

#[derive(Clone, Debug)]
pub(super) enum Dependency {
    Key(Arc<str>),
    Prefix(Arc<str>),
    Nothing,
}

impl From<&Change> for Dependency {
    fn from(change: &Change) -> Self {
        if change.kind().is_prefix() { Self::Prefix(change.key().into()) } else { Self::Key(change.key().into()) }
    }
}

/// Names one load, and then the value that it gave.
pub(super) type LoadId = u64;

type Dependents = BTreeSet<(Arc<str>, u64)>;

/// Keys and prefixes, each with a number: the load that depends on it, or the epoch that changed it.
#[derive(Default)]
pub(super) struct Index {
    keys: Dependents,
    prefixes: Dependents,
    /// How many prefixes have each length. Only those cuts of a changed key need to be looked up.
    prefix_lengths: BTreeMap<usize, usize>,
}

impl Index {
    pub(super) fn add(&mut self, id: u64, dependencies: &[Dependency]) {
        for dependency in dependencies {
            match dependency {
                Dependency::Nothing => {}
                Dependency::Key(key) => drop(self.keys.insert((key.clone(), id))),
                Dependency::Prefix(prefix) => {
                    if self.prefixes.insert((prefix.clone(), id)) {
                        *self.prefix_lengths.entry(prefix.len()).or_default() += 1;
                    }
                }
            }
        }
    }

    pub(super) fn remove(&mut self, id: u64, dependencies: Vec<Dependency>) {
        for dependency in dependencies {
            match dependency {
                Dependency::Nothing => {}
                Dependency::Key(key) => drop(self.keys.remove(&(key, id))),
                Dependency::Prefix(prefix) => {
                    let length = prefix.len();
                    if self.prefixes.remove(&(prefix, id)) {
                        self.prefix_lengths.entry(length).and_modify(|count| *count -= 1);
                        if self.prefix_lengths.get(&length) == Some(&0) {
                            self.prefix_lengths.remove(&length);
                        }
                    }
                }
            }
        }
    }

    /// The numbers of all that shares a key with `target`. Some may come twice.
    pub(super) fn overlapping(&self, target: &Dependency) -> Vec<u64> {
        let (Dependency::Key(key) | Dependency::Prefix(key)) = target else { return Vec::new() };
        let enclosing = self.prefix_lengths.range(..=key.len()).filter_map(|(length, _)| key.get(..*length));
        let mut hit: Vec<_> =
            enclosing.flat_map(|prefix| from(&self.prefixes, prefix, |name, at| name == at)).collect();
        if matches!(target, Dependency::Prefix(_)) {
            hit.extend(
                [&self.keys, &self.prefixes].into_iter().flat_map(|set| from(set, key, |n, at| n.starts_with(at))),
            );
        } else {
            hit.extend(from(&self.keys, key, |name, at| name == at));
        }
        hit
    }
}

/// The run of dependents that begins at `start`.
fn from<'a>(set: &'a Dependents, start: &'a str, belongs: fn(&str, &str) -> bool) -> impl Iterator<Item = u64> + 'a {
    set.range((Arc::from(start), 0)..).take_while(move |(name, _)| belongs(name, start)).map(|(_, id)| *id)
}
