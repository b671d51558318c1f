//! The way of a miss: join a load or start one, and take its value only if it is new enough.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Cache;
use super::contents::{Caches, Contents, Miss};
use super::index::{Dependencies, LoadId};
use crate::model::{BoxError, Error, Result, quoted};
use crate::runtime::user_code;

/// Gives one value for each key, in order.
pub(super) type LoadFn<K, V> =
    dyn Fn(Vec<(K, Dependencies)>) -> BoxFuture<'static, Result<Vec<Option<V>>, BoxError>> + Send + Sync;

pub(super) struct Loader<K, V> {
    pub(super) load: Box<LoadFn<K, V>>,
    /// The most keys in one call.
    pub(super) batch: usize,
    pub(super) timeout: Duration,
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    /// Puts the value of each missed key at its position.
    ///
    /// A loader may name a dependency after a reader has joined, so only the end of a load shows whether it had been
    /// overtaken when the reader arrived. If so the reader loads again, and that load cannot be too old.
    pub(super) async fn fill(&self, mut misses: Vec<(usize, K)>, values: &mut [Option<Arc<V>>]) -> Result<()> {
        let mut arrived = None;
        while !misses.is_empty() {
            let mut to_start = Vec::new();
            // Under the node's lock: between invalidating and swapping, a loader would read the old snapshot.
            let (arrived, waits): (_, Vec<_>) = self.node.shared().with(|_: &mut Caches<K, V>, _| {
                let now = self.node.shared().env().now();
                let waits = misses.iter().map(|(_, key)| self.contents.miss(key, now, &mut to_start)).collect();
                (*arrived.get_or_insert_with(|| self.contents.epoch()), waits)
            });
            to_start.chunks(self.loader.batch).for_each(|batch| self.start(batch));
            for ((position, key), wait) in std::mem::take(&mut misses).into_iter().zip(waits) {
                match wait {
                    Miss::Filled(value) => values[position] = value,
                    Miss::Wait(answer) => match answer.await.map_err(|_| interrupted())?? {
                        loaded if loaded.overtaken_at.is_some_and(|at| at <= arrived) => misses.push((position, key)),
                        loaded => values[position] = loaded.value,
                    },
                }
            }
        }
        Ok(())
    }

    /// The load has a task of its own, so it survives the cancellation of the reader who began it.
    fn start(&self, batch: &[(LoadId, K, Dependencies)]) {
        let (ids, keys): (Vec<_>, _) =
            batch.iter().cloned().map(|(id, key, dependencies)| (id, (key, dependencies))).unzip();
        let mut running = Running { contents: self.contents.clone(), ids: ids.into_iter() };
        let (env, loader) = (self.node.shared().env().clone(), self.loader.clone());
        self.node.shared().env().spawn(async move {
            let what = || format!("the loader of the cache {}", quoted(&running.contents.name));
            match user_code::run(&env, loader.timeout, what, async { (loader.load)(keys).await }).await {
                Ok(values) => running.finish(values.into_iter().map(|value| Ok(value.map(Arc::new)))),
                Err(error) => running.finish(std::iter::repeat(Err(error))),
            }
        });
    }
}

/// Loads that must end even if their task is dropped with its runtime, or later readers would wait for ever.
struct Running<K: Hash + Eq + Clone, V> {
    contents: Arc<Contents<K, V>>,
    ids: std::vec::IntoIter<LoadId>,
}

impl<K: Hash + Eq + Clone, V> Running<K, V> {
    fn finish(&mut self, results: impl Iterator<Item = Result<Option<Arc<V>>>>) {
        self.ids.by_ref().zip(results).for_each(|(id, result)| self.contents.finish(id, result));
    }
}

impl<K: Hash + Eq + Clone, V> Drop for Running<K, V> {
    fn drop(&mut self) {
        self.finish(std::iter::repeat_with(|| Err(interrupted())));
    }
}

fn interrupted() -> Error {
    Error::unavailable("the runtime that ran this load was shut down; read again")
}
