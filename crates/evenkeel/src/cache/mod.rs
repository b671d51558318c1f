//! Read-through caches whose values never outlive a change to what they were built from.

mod builder;
mod contents;
mod index;
mod load;
mod recent;
mod reliance;

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

pub use self::builder::CacheBuilder;
use self::contents::Contents;
pub use self::index::Dependencies;
use self::load::Loader;
use crate::model::Result;
use crate::node::{Freshness, Node};

/// A bounded, read-through cache over any loader. Clones are the same cache, and keep its node running.
///
/// The loader says which keys and prefixes a value is built from. A put, a delete or a touch of any of them, on any
/// server, drops the value, even while it is still being loaded. Absence is cached. Errors are not.
///
/// ```
/// use evenkeel::{Commit, Error, Node, Store};
///
/// # async fn load_table(id: u32) -> Result<Option<String>, Error> { Ok(Some(format!("table {id}"))) }
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).no_mirror().start().await?;
/// let tables = node.cache().capacity(100_000).build(|id: u32, depends_on| async move {
///     depends_on.key(format!("tables/{id}"));
///     depends_on.prefix(format!("indexes/{id}/"));
///     load_table(id).await
/// });
///
/// tables.get(&7).await?;
/// tables.get(&7).await?;
/// assert_eq!(tables.stats().loads, 1);
///
/// node.commit(Commit::new().touch("indexes/7/by_name")).await?;
/// tables.get(&7).await?;
/// assert_eq!(tables.stats().loads, 2);
/// # Ok(()) }
/// ```
#[derive(derive_more::Debug)]
#[debug("Cache {{ name: {:?}, .. }}", contents.name)]
pub struct Cache<K, V> {
    node: Node,
    contents: Arc<Contents<K, V>>,
    loader: Arc<Loader<K, V>>,
}

/// What a [`Cache`] has done since it was built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// Reads that were answered from memory.
    pub hits: u64,
    /// Keys that were given to the loader.
    pub loads: u64,
    /// Values that a change dropped.
    pub invalidations: u64,
    /// Values held now, absences among them.
    pub entries: usize,
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static, V: Send + Sync + 'static> Cache<K, V> {
    /// The value for `key`, with the [default](Freshness::Default) freshness. Readers that miss together share a load.
    ///
    /// If the loader fails, hangs or panics, the error is [`Unavailable`](crate::ErrorKind::Unavailable) or
    /// [`Timeout`](crate::ErrorKind::Timeout), with the loader's own error as its source. One of Evenkeel's own errors
    /// keeps its kind.
    #[inline]
    pub async fn get<Q>(&self, key: &Q) -> Result<Option<Arc<V>>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let now = self.node.shared().env().roughly_now();
        if self.node.shared().is_fresh_at(now)
            && let Some(value) = self.contents.hit(key, now)
        {
            return Ok(value);
        }
        // Boxed, so that a hit does not pay for building the state of a miss.
        Box::pin(self.read(key, Freshness::Default)).await
    }

    /// The value for `key`, as fresh as asked.
    pub async fn read<Q>(&self, key: &Q, freshness: Freshness) -> Result<Option<Arc<V>>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        Ok(self.read_many([key.to_owned()], freshness).await?.pop().flatten())
    }

    /// The values for `keys`, in their order. A [batch loader](CacheBuilder::build_batch) gets the misses in one call.
    /// Any other is called for all of them at once.
    pub async fn read_many(
        &self,
        keys: impl IntoIterator<Item = K>,
        freshness: Freshness,
    ) -> Result<Vec<Option<Arc<V>>>> {
        let keys: Vec<K> = keys.into_iter().collect();
        self.node.shared().ensure(freshness).await?;
        let now = self.node.shared().env().roughly_now();
        let mut values = Vec::with_capacity(keys.len());
        let mut misses = Vec::new();
        for (position, key) in keys.into_iter().enumerate() {
            let hit = self.contents.hit(&key, now);
            misses.extend(hit.is_none().then_some((position, key)));
            values.push(hit.flatten());
        }
        self.fill(misses, &mut values).await?;
        Ok(values)
    }

    /// The counts so far.
    pub fn stats(&self) -> CacheStats {
        self.contents.stats()
    }
}

impl<K, V> Clone for Cache<K, V> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), contents: self.contents.clone(), loader: self.loader.clone() }
    }
}
