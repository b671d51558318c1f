use super::{Revision, prefixes_overlap};

/// What happened to a key, or to every key under a prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ChangeKind {
    // In the order in which one commit applies them.
    /// Every entry under the prefix was deleted.
    DeletePrefix,
    /// The entry was deleted.
    Delete,
    /// The entry was written.
    Put,
    /// Data that lives elsewhere changed, anywhere under the prefix.
    TouchPrefix,
    /// Data that lives elsewhere changed at the key.
    Touch,
}

impl ChangeKind {
    /// One of `put`, `delete`, `delete_prefix`, `touch` and `touch_prefix`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DeletePrefix => "delete_prefix",
            Self::Delete => "delete",
            Self::Put => "put",
            Self::TouchPrefix => "touch_prefix",
            Self::Touch => "touch",
        }
    }

    /// Whether the change's key is a prefix.
    pub fn is_prefix(self) -> bool {
        matches!(self, Self::DeletePrefix | Self::TouchPrefix)
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        [Self::DeletePrefix, Self::Delete, Self::Put, Self::TouchPrefix, Self::Touch]
            .into_iter()
            .find(|kind| kind.as_str() == name)
    }
}

/// News that a key or a prefix changed. It carries no value: read that from a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub(crate) revision: Revision,
    pub(crate) kind: ChangeKind,
    pub(crate) key: String,
}

impl Change {
    /// What happened.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The key, or the prefix if the kind [is one](ChangeKind::is_prefix).
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The [revision](crate::Version::revision) of the commit that made it.
    pub fn revision(&self) -> u64 {
        self.revision.cast_unsigned()
    }

    /// Whether this change concerns `key`, by name or by a prefix of it.
    pub fn affects(&self, key: &str) -> bool {
        if self.kind.is_prefix() { key.starts_with(&self.key) } else { key == self.key }
    }

    /// Whether this change may concern any key under `prefix`.
    pub fn affects_prefix(&self, prefix: &str) -> bool {
        if self.kind.is_prefix() { prefixes_overlap(&self.key, prefix) } else { self.key.starts_with(prefix) }
    }
}

/// Applying them in this order gives the store's state.
pub(crate) fn sort_as_applied(changes: &mut [Change]) {
    changes.sort_unstable_by(|a, b| (a.revision, a.kind, &a.key).cmp(&(b.revision, b.kind, &b.key)));
}
