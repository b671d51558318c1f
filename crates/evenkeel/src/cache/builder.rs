use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::contents::{Caches, Contents};
use super::load::{LoadFn, Loader};
use super::{Cache, Dependencies, reliance};
use crate::model::{BoxError, Tracking};
use crate::node::Node;

/// A cache's settings.
#[derive(Debug)]
#[must_use]
pub struct CacheBuilder {
    node: Node,
    name: String,
    capacity: usize,
    expiry: Duration,
    load_timeout: Duration,
    relies_on: Vec<Tracking>,
}

impl Node {
    /// Settings for a [`Cache`] that this node keeps right.
    pub fn cache(&self) -> CacheBuilder {
        CacheBuilder {
            node: self.clone(),
            name: "cache".to_owned(),
            capacity: 10_000,
            expiry: Duration::from_secs(3600),
            load_timeout: Duration::from_secs(30),
            relies_on: Vec::new(),
        }
    }
}

impl CacheBuilder {
    /// The cache's name in metrics and errors.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// The most values to hold: 10,000 by default. A large cache may begin to evict a little before it is full.
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.capacity = capacity;
        self
    }

    /// How long after its load began a value is dropped, however often it is read: 1 h by default.
    ///
    /// This is the only bound on a change that nobody recorded.
    pub fn expiry(mut self, expiry: Duration) -> Self {
        self.expiry = expiry;
        self
    }

    /// How long a load may run before it is cancelled: 30 s by default.
    pub fn load_timeout(mut self, timeout: Duration) -> Self {
        self.load_timeout = timeout;
        self
    }

    /// Says that the loader reads a table which must be tracked in this way. Call it once for each.
    ///
    /// The node runs no DDL, but it declares the tracking, so that the cluster checks for its triggers and makes up for
    /// their absence. Until that is done, or if it cannot be, the log says why and values last for a third of the lease.
    pub fn relies_on(mut self, tracking: Tracking) -> Self {
        self.relies_on.push(tracking);
        self
    }

    /// A cache over `load`, which gives a key's value, or `None` if there is none.
    ///
    /// It must read from the primary, and may name its dependencies at any point before it returns.
    pub fn build<K, V, E, F>(self, load: impl Fn(K, Dependencies) -> F + Send + Sync + 'static) -> Cache<K, V>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
        V: Send + Sync + 'static,
        E: Into<BoxError>,
        F: Future<Output = Result<Option<V>, E>> + Send + 'static,
    {
        let load_one = move |mut keys: Vec<(K, Dependencies)>| {
            let (key, dependencies) = keys.swap_remove(0);
            load(key, dependencies).map(|value| Ok(vec![value.map_err(Into::into)?])).boxed()
        };
        self.finish(1, Box::new(load_one))
    }

    /// A cache over `load`, which takes up to 1,000 keys at once. A key that it leaves out has no value.
    pub fn build_batch<K, V, E, I, F>(
        self,
        load: impl Fn(Vec<(K, Dependencies)>) -> F + Send + Sync + 'static,
    ) -> Cache<K, V>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
        V: Send + Sync + 'static,
        E: Into<BoxError>,
        I: IntoIterator<Item = (K, V)>,
        F: Future<Output = Result<I, E>> + Send + 'static,
    {
        let load_in_order = move |batch: Vec<(K, Dependencies)>| {
            let keys: Vec<K> = batch.iter().map(|(key, _)| key.clone()).collect();
            let in_order = move |found: Result<I, E>| {
                let mut found: HashMap<K, V> = found.map_err(Into::into)?.into_iter().collect();
                Ok(keys.iter().map(|key| found.remove(key)).collect())
            };
            load(batch).map(in_order).boxed()
        };
        self.finish(1000, Box::new(load_in_order))
    }

    fn finish<K, V>(self, batch: usize, load: Box<LoadFn<K, V>>) -> Cache<K, V>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
        V: Send + Sync + 'static,
    {
        let Self { node, name, capacity, expiry, load_timeout, relies_on } = self;
        let contents = Arc::new(Contents::new(name, capacity, expiry, node.shared().env().random()));
        node.shared().with(|caches: &mut Caches<K, V>, _| {
            caches.retain(|cache| cache.strong_count() > 0);
            caches.push(Arc::downgrade(&contents));
        });
        if !relies_on.is_empty() {
            reliance::watch(node.shared(), &contents, relies_on);
        }
        Cache { node, contents, loader: Arc::new(Loader { load, batch, timeout: load_timeout }) }
    }
}
