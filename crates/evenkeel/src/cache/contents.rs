//! The values of one cache, and the books that keep them right.
//!
//! A hit takes only the table's own read lock. Every write to the table is made under the lock on the books, so the
//! check of a load against the changes is atomic with its insert.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::fast::FixedState;
use parking_lot::Mutex;
use quick_cache::{Lifecycle, Options, OptionsBuilder, UnitWeighter};
use thread_local::ThreadLocal;
use tokio::sync::oneshot;

use super::CacheStats;
use super::index::{Dependencies, Dependency, Index, LoadId};
use super::recent::{Epoch, Recent};
use crate::model::{Change, Result, quoted};
use crate::node::{Event, Feature, Garbage};
use crate::runtime::Moment;

pub(super) struct Contents<K, V> {
    pub(super) name: String,
    table: Table<K, Slot<Arc<V>>>,
    books: Mutex<Books<K, V>>,
    hits: StripedCount,
    expiry: Duration,
}

/// A node's caches of one type.
pub(super) type Caches<K, V> = Vec<Weak<Contents<K, V>>>;

/// The end of a load, for one key.
pub(super) struct Loaded<V> {
    pub(super) value: Option<Arc<V>>,
    /// The first epoch that this value does not hold for.
    pub(super) overtaken_at: Option<Epoch>,
}

/// What a reader who has missed must do.
pub(super) enum Miss<V> {
    Filled(Option<Arc<V>>),
    Wait(oneshot::Receiver<Result<Loaded<V>>>),
}

#[derive(Clone)]
struct Slot<T> {
    value: Option<T>,
    expires: Moment,
    id: LoadId,
}

type Table<K, V> = quick_cache::sync::Cache<K, V, UnitWeighter, FixedState, Evictions<K, V>>;
type Dropped<K, V> = Vec<(K, Slot<Arc<V>>)>;
type Held<K> = HashMap<LoadId, (K, Vec<Dependency>), FixedState>;

struct Books<K, V> {
    index: Index,
    held: Held<K>,
    /// Ids rise, so the first is the oldest.
    loads: BTreeMap<LoadId, Load<K, V>>,
    /// The load that a new reader may join.
    newest_load: HashMap<K, LoadId, FixedState>,
    recent: Recent,
    /// Stands in for the expiry, if it is shorter, while changes may go unrecorded.
    age_limit: Option<Duration>,
    has_warned: bool,
    loads_begun: u64,
    invalidations: u64,
    /// Hits, loads and invalidations, as last given to the metrics.
    exported: [u64; 3],
}

struct Load<K, V> {
    key: K,
    began: (Epoch, Moment),
    dependencies: Dependencies,
    readers: Vec<oneshot::Sender<Result<Loaded<V>>>>,
}

impl<K: Hash + Eq + Clone, V> Contents<K, V> {
    pub(super) fn new(name: String, capacity: usize, expiry: Duration, seed: u64) -> Self {
        let hasher = FixedState::with_seed(seed);
        let books = Books {
            index: Index::default(),
            held: HashMap::default(),
            loads: BTreeMap::new(),
            newest_load: HashMap::with_hasher(hasher.clone()),
            recent: Recent::default(),
            age_limit: None,
            has_warned: false,
            loads_begun: 0,
            invalidations: 0,
            exported: [0; 3],
        };
        let table = Table::with_options(table_options(capacity), UnitWeighter, hasher, Evictions(PhantomData));
        Self { name, table, books: Mutex::new(books), hits: StripedCount::default(), expiry }
    }

    #[inline]
    pub(super) fn hit<Q: Hash + Eq + ?Sized>(&self, key: &Q, now: Moment) -> Option<Option<Arc<V>>>
    where
        K: Borrow<Q>,
    {
        let Slot { value, expires, .. } = self.table.get(key)?;
        if now >= expires {
            return None;
        }
        self.hits.increment();
        Some(value)
    }

    pub(super) fn epoch(&self) -> Epoch {
        self.books.lock().recent.epoch()
    }

    /// Joins the load of `key`, or adds one to `to_start`. A load that is known to be overtaken is not joined.
    pub(super) fn miss(&self, key: &K, now: Moment, to_start: &mut Vec<(LoadId, K, Dependencies)>) -> Miss<V> {
        let books = &mut *self.books.lock();
        if let Some(value) = self.hit(key, now) {
            return Miss::Filled(value);
        }
        let is_joinable = |id: &LoadId| {
            books
                .loads
                .get(id)
                .is_some_and(|load| books.recent.overtaken_at(load.began.0, &load.dependencies.0.lock()).is_none())
        };
        let id = books.newest_load.get(key).copied().filter(is_joinable).unwrap_or(books.loads_begun);
        let load = books.loads.entry(id).or_insert_with(|| {
            let dependencies = Dependencies::default();
            books.loads_begun += 1;
            books.newest_load.insert(key.clone(), id);
            to_start.push((id, key.clone(), dependencies.clone()));
            Load { key: key.clone(), began: (books.recent.epoch(), now), dependencies, readers: Vec::new() }
        });
        let (reader, answer) = oneshot::channel();
        if load.readers.len() == load.readers.capacity() {
            // Readers that give up on a hanging load must not pile up behind it.
            load.readers.retain(|reader| !reader.is_closed());
            load.readers.reserve(load.readers.len());
        }
        load.readers.push(reader);
        Miss::Wait(answer)
    }

    /// Keeps a load's value unless a change overtook it, and answers its readers.
    pub(super) fn finish(&self, id: LoadId, result: Result<Option<Arc<V>>>) {
        // Declared first, so that users' values are dropped after the lock.
        let mut evicted = Vec::new();
        let mut books = self.books.lock();
        let Some(Load { key, began, dependencies, readers }) = books.loads.remove(&id) else { return };
        if books.newest_load.get(&key) == Some(&id) {
            books.newest_load.remove(&key);
        }
        let mut dependencies = std::mem::take(&mut *dependencies.0.lock());
        let warns = result.is_ok() && dependencies.is_empty() && !std::mem::replace(&mut books.has_warned, true);
        let overtaken_at = books.recent.overtaken_at(began.0, &dependencies);
        if let (Ok(value), None) = (&result, overtaken_at) {
            evicted.extend(self.table.remove(&key));
            dependencies.shrink_to_fit();
            let expires = began.1 + self.expiry.min(books.age_limit.unwrap_or(Duration::MAX));
            let slot = Slot { value: value.clone(), expires, id };
            self.table.insert_with_lifecycle(key.clone(), slot, &mut evicted);
            books.index.add(id, &dependencies);
            books.held.insert(id, (key, dependencies));
            evicted.iter().for_each(|(_, slot)| drop(books.forget(slot.id)));
        }
        let oldest_load = books.oldest_load();
        books.recent.trim(oldest_load);
        drop(books);
        if warns {
            let advice = "name what it reads with `Dependencies::key` or `prefix`, or call `Dependencies::none`";
            tracing::warn!(cache = %quoted(&self.name), "a loader named no dependency, so its value lasts until it expires; {advice}");
        }
        for reader in readers {
            let _ = reader.send(result.clone().map(|value| Loaded { value, overtaken_at }));
        }
    }

    /// Values that were kept before there was a limit are dropped.
    pub(super) fn limit_age(&self, limit: Option<Duration>) {
        if std::mem::replace(&mut self.books.lock().age_limit, limit).is_none() && limit.is_some() {
            self.reset();
        }
    }

    pub(super) fn stats(&self) -> CacheStats {
        let books = self.books.lock();
        let (loads, invalidations, entries) = (books.loads_begun, books.invalidations, books.held.len());
        CacheStats { hits: self.hits.sum(), loads, invalidations, entries }
    }

    fn changed(&self, changes: &[Change]) -> Dropped<K, V> {
        let mut books = self.books.lock();
        let mut dropped = Vec::new();
        for change in changes.iter() {
            for id in books.index.overlapping(&change.into()) {
                dropped.extend(books.forget(id).and_then(|key| self.table.remove(&key)));
            }
        }
        books.invalidations += dropped.len() as u64;
        let oldest_load = books.oldest_load();
        books.recent.push(changes, oldest_load);
        dropped
    }

    fn reset(&self) -> (Dropped<K, V>, Index, Held<K>) {
        let mut books = self.books.lock();
        let dropped: Vec<_> = self.table.drain().collect();
        books.invalidations += dropped.len() as u64;
        books.recent.push_unknown();
        (dropped, std::mem::take(&mut books.index), std::mem::take(&mut books.held))
    }

    fn export_metrics(&self) {
        let CacheStats { hits, loads, invalidations, .. } = self.stats();
        let counts = [hits, loads, invalidations];
        let before = std::mem::replace(&mut self.books.lock().exported, counts);
        let names = ["evenkeel_cache_hits_total", "evenkeel_cache_loads_total", "evenkeel_cache_invalidations_total"];
        for (index, name) in names.into_iter().enumerate() {
            metrics::counter!(name, "cache" => self.name.clone()).increment(counts[index] - before[index]);
        }
    }
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + Sync + 'static> Feature for Caches<K, V> {
    fn hear(&mut self, event: &Event, garbage: &mut Garbage) {
        for cache in self.iter().filter_map(Weak::upgrade) {
            match event {
                Event::Changed(changes, _) => garbage.push(Box::new(cache.changed(changes))),
                Event::Reloaded(_) | Event::TouchesMissed => garbage.push(Box::new(cache.reset())),
                // The recorder is a user's code, so it is called when the lock is free.
                Event::Tick => garbage.push(Box::new(scopeguard::guard(cache.clone(), |it| it.export_metrics()))),
            }
            // This may be the last reference by now.
            garbage.push(Box::new(cache));
        }
    }
}

impl<K, V> Books<K, V> {
    fn forget(&mut self, id: LoadId) -> Option<K> {
        let (key, dependencies) = self.held.remove(&id)?;
        self.index.remove(id, dependencies);
        Some(key)
    }

    fn oldest_load(&self) -> Option<Epoch> {
        self.loads.first_key_value().map(|(_, oldest)| oldest.began.0)
    }
}

/// The table would round each shard's share up, and pick the number of shards by the machine.
#[expect(clippy::expect_used, reason = "only a missing capacity is refused")]
fn table_options(capacity: usize) -> Options {
    let shards = 1 << (capacity / 256).clamp(1, 64).ilog2();
    let capacity = capacity - capacity % shards;
    let mut options = OptionsBuilder::new();
    options.shards(shards).estimated_items_capacity(capacity).weight_capacity(capacity as u64);
    options.build().expect("both capacities are given")
}

/// Hands back what an insert pushed out, so that its dependencies can be forgotten.
#[derive(Clone)]
struct Evictions<K, V>(PhantomData<fn(K, V)>);

impl<K, V> Lifecycle<K, V> for Evictions<K, V> {
    type RequestState = Vec<(K, V)>;

    fn on_evict(&self, evicted: &mut Self::RequestState, key: K, slot: V) {
        evicted.push((key, slot));
    }
}

/// A count that each thread raises in a place of its own, with no atomic write and no shared cache line.
#[derive(Default)]
struct StripedCount(ThreadLocal<Stripe>);

#[derive(Default)]
#[repr(align(128))]
struct Stripe(AtomicU64);

impl StripedCount {
    #[inline]
    fn increment(&self) {
        let Stripe(own) = self.0.get_or_default();
        own.store(own.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    fn sum(&self) -> u64 {
        self.0.iter().map(|stripe| stripe.0.load(Ordering::Relaxed)).sum()
    }
}
