use super::{Entry, Error, KeyRange, Result, Version, check_prefix};

/// Entries in key order, as they were at one version.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The head when the page was read.
    pub version: Version,
    /// The entries.
    pub entries: Vec<Entry>,
    /// If there are more entries, what to pass as `after` for the next page.
    pub next: Option<String>,
}

impl Page {
    /// The most entries in a page.
    pub const MAX_ENTRIES: usize = 10_000;
    /// A page stops early, sooner than hold more bytes of keys and values than this.
    pub const MAX_BYTES: usize = 16 << 20;

    /// Checks a request for a page, and returns the keys that it covers.
    pub(crate) fn range(prefix: &str, after: Option<&str>, limit: usize) -> Result<KeyRange> {
        check_prefix(prefix)?;
        after.map(check_prefix).transpose()?;
        if !(1..=Self::MAX_ENTRIES).contains(&limit) {
            return Err(Error::invalid(format!("a limit of {limit} is out of range; ask for 1 to 10,000 entries")));
        }
        Ok(after.into_iter().fold(KeyRange::under(prefix), KeyRange::after))
    }

    pub(crate) fn fill(version: Version, mut candidates: impl Iterator<Item = Entry>, limit: usize) -> Self {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let has_more = candidates.any(|entry| {
            bytes += entry.key_bytes().len() + entry.value().len();
            let is_full = entries.len() == limit || bytes > Self::MAX_BYTES;
            entries.extend((!is_full).then_some(entry));
            is_full
        });
        let next = entries.last().filter(|_| has_more).map(|entry| entry.key().to_owned());
        Self { version, entries, next }
    }
}
