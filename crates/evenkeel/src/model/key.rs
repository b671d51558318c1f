//! The rules for keys, prefixes and namespace names.

use super::{Error, Result, quoted};

pub(crate) const MAX_KEY_BYTES: usize = 1024;
const MAX_NAMESPACE_BYTES: usize = 48;

pub(crate) fn check_key(key: &str) -> Result<()> {
    check_name("key", key)
}

/// Every name that is stored follows the rules for a key.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::invalid(format!("the {what} is empty; give it 1 to 1,024 bytes")));
    }
    check_text(what, name)
}

/// A prefix is a key that may be empty.
pub(crate) fn check_prefix(prefix: &str) -> Result<()> {
    check_text("prefix", prefix)
}

fn check_text(what: &str, text: &str) -> Result<()> {
    if text.len() > MAX_KEY_BYTES {
        let (text, length) = (quoted(text), text.len());
        return Err(Error::invalid(format!("the {what} {text} has {length} bytes; shorten it to the limit of 1,024")));
    }
    if text.contains(char::is_control) {
        return Err(Error::invalid(format!("the {what} {} has a control character; remove it", quoted(text))));
    }
    Ok(())
}

pub(crate) fn check_namespace(name: &str) -> Result<()> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if name.is_empty() || name.len() > MAX_NAMESPACE_BYTES || !name.bytes().all(allowed) {
        return Err(Error::invalid(format!("{} is not a namespace; use 1 to 48 of a-z, 0-9, _ and -", quoted(name))));
    }
    Ok(())
}

/// Whether some key could be under both prefixes.
pub(crate) fn prefixes_overlap(a: &str, b: &str) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

/// The same keys, under sorted prefixes of which none encloses another.
pub(crate) fn disjoint(mut prefixes: Vec<String>) -> Vec<String> {
    prefixes.sort();
    prefixes.dedup_by(|later, earlier| later.starts_with(earlier.as_str()));
    prefixes
}

/// The keys from `start` up to, and not including, `end`, compared as bytes.
#[derive(Clone, Debug)]
pub struct KeyRange {
    pub(crate) start: Vec<u8>,
    pub(crate) end: Vec<u8>,
}

impl KeyRange {
    /// No UTF-8 text holds the byte 0xFF, so it sorts after everything that can follow the prefix.
    pub(crate) fn under(prefix: &str) -> Self {
        Self { start: prefix.into(), end: [prefix.as_bytes(), &[0xFF]].concat() }
    }

    pub(crate) fn only(key: &str) -> Self {
        Self { start: key.into(), end: successor(key) }
    }

    /// The key, if this range was made for [`only`](Self::only) one.
    #[cfg(feature = "mysql")]
    pub(crate) fn only_key(&self) -> Option<&[u8]> {
        self.end.strip_suffix(&[0x01]).filter(|key| *key == self.start)
    }

    /// The part of this range that follows `key`.
    pub(crate) fn after(self, key: &str) -> Self {
        Self { start: self.start.max(successor(key)).min(self.end.clone()), end: self.end }
    }
}

/// Keys hold no control character, so none lies between a key and this.
fn successor(key: &str) -> Vec<u8> {
    [key.as_bytes(), &[0x01]].concat()
}
