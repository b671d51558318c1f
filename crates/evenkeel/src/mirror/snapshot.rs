use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::de::DeserializeOwned;

use super::Mirror;
use super::published::Lent;
use crate::model::{Entry, Error, KeyRange, Page, Result, Version, check_prefix, quoted};
use crate::runtime::Moment;

/// The mirrored entries, exactly as they were in the store at one version. It never changes.
///
/// Taking one costs nanoseconds, so take one per request and do not keep it: freshness is checked when it is taken.
/// Each thread keeps the last one that it dropped, for reuse, so entries that have since been replaced stay in memory
/// until that thread reads again or ends.
///
/// ```
/// use evenkeel::{Commit, Node, Store};
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Label {
///     properties: Vec<String>,
/// }
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).mirror("graphs/").start().await?;
/// let person = Label { properties: vec!["name".into()] };
/// node.commit(Commit::new().put_json("graphs/g1/labels/person", &person)?).await?;
///
/// let snapshot = node.snapshot()?;
/// let label: Option<&Label> = snapshot.json("graphs/g1/labels/person")?;
/// assert_eq!(label.map(|label| label.properties.len()), Some(1));
/// assert_eq!(snapshot.try_list("graphs/g1/")?.count(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Snapshot {{ version: {}, entries: {} }}", self.version(), self.0.mirror.len())]
pub struct Snapshot(pub(super) Lent);

impl Snapshot {
    /// The version that this snapshot shows.
    #[inline]
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// One entry. A key outside the [mirrored](crate::NodeBuilder::mirror) prefixes is an error.
    #[inline]
    pub fn try_get(&self, key: &str) -> Result<Option<&Entry>> {
        match self.0.mirror.get(key) {
            Some(entry) => Ok(Some(entry)),
            None => check_mirrored(&self.0.prefixes, key).map(|()| None),
        }
    }

    /// As [`try_get`](Self::try_get), but a key outside the mirrored prefixes looks absent. Each place in the
    /// program that asks for one logs a warning, once.
    #[inline]
    #[track_caller]
    pub fn get(&self, key: &str) -> Option<&Entry> {
        let entry = self.0.mirror.get(key);
        if entry.is_none() {
            self.warn_if_outside(key, "try_get");
        }
        entry
    }

    /// One entry's value as [JSON](Entry::json). A key outside the mirrored prefixes is an error.
    #[inline]
    pub fn json<T: DeserializeOwned + Send + Sync + 'static>(&self, key: &str) -> Result<Option<&T>> {
        match self.0.mirror.get(key) {
            Some(entry) => entry.json().map(Some),
            None => check_mirrored(&self.0.prefixes, key).map(|()| None),
        }
    }

    /// The entries under `prefix`, in the order of their keys' bytes. A prefix that is not mirrored whole is an error.
    pub fn try_list(&self, prefix: &str) -> Result<impl Iterator<Item = &Entry> + use<'_>> {
        check_mirrored(&self.0.prefixes, prefix)?;
        Ok(self.0.mirror.range(KeyRange::under(prefix)))
    }

    /// As [`try_list`](Self::try_list), but entries outside the mirrored prefixes are left out. Each place in the
    /// program that asks for such a prefix logs a warning, once.
    #[track_caller]
    pub fn list(&self, prefix: &str) -> impl Iterator<Item = &Entry> + use<'_> {
        self.warn_if_outside(prefix, "try_list");
        self.0.mirror.range(KeyRange::under(prefix))
    }

    /// Up to `limit` entries under `prefix` whose keys follow `after`, as [`Store::list`](crate::Store::list) gives.
    ///
    /// A prefix that is not mirrored whole is an error.
    pub fn page(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Page> {
        check_mirrored(&self.0.prefixes, prefix)?;
        let range = Page::range(prefix, after, limit)?;
        Ok(Page::fill(self.version(), self.0.mirror.range(range).cloned(), limit))
    }

    #[inline]
    pub(crate) fn fresh_until(&self) -> Moment {
        self.0.fresh_until
    }

    /// Kept out of line, so that a hit pays nothing for it.
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn warn_if_outside(&self, key: &str, checked_form: &str) {
        static WARNED: RwLock<BTreeSet<&Location>> = RwLock::new(BTreeSet::new());
        let caller = Location::caller();
        if is_mirrored(&self.0.prefixes, key) || WARNED.read().contains(caller) || !WARNED.write().insert(caller) {
            return;
        }
        tracing::warn!(
            key = %quoted(key),
            %caller,
            "a read outside the mirror finds nothing, whatever the store holds; add the prefix with \
             `NodeBuilder::mirror`, and read with `{checked_form}`, which fails instead"
        );
    }
}

/// What a node publishes. The data and its deadline are swapped in together, so a reader needs no lock.
pub(crate) struct View {
    pub(crate) version: Version,
    pub(crate) mirror: Mirror,
    pub(crate) prefixes: Arc<[String]>,
    /// When the pull that gave this view was sent.
    pub(crate) pulled_at: Moment,
    /// Default reads fail from this moment on.
    pub(crate) fresh_until: Moment,
}

pub(crate) fn check_mirrored(mirrored: &[String], prefix: &str) -> Result<()> {
    if is_mirrored(mirrored, prefix) {
        return Ok(());
    }
    check_prefix(prefix)?;
    Err(Error::invalid(format!("this node does not mirror {}; add it with `NodeBuilder::mirror`", quoted(prefix))))
}

fn is_mirrored(mirrored: &[String], prefix: &str) -> bool {
    mirrored.iter().any(|mirrored| prefix.starts_with(mirrored))
}
