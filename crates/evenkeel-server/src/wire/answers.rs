//! What a request or a command that succeeded gives back.

use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::{HintState, Node, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The outcome of a write.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Committed {
    /// The commit's version.
    #[schema(value_type = String)]
    pub version: Version,
}

/// An entry. It has exactly one of `value` and `value_base64`.
#[derive(Serialize, ToSchema)]
pub struct Entry<'a> {
    key: &'a str,
    #[serde(flatten)]
    value: EntryValue<'a>,
    /// The commit that last wrote the entry.
    #[schema(value_type = String)]
    version: Version,
}

impl<'a> From<&'a evenkeel::Entry> for Entry<'a> {
    fn from(entry: &'a evenkeel::Entry) -> Self {
        Self::new(entry.key(), entry.value(), entry.version())
    }
}

impl<'a> Entry<'a> {
    pub fn new(key: &'a str, value: &'a [u8], version: Version) -> Self {
        Self { key, value: value.into(), version }
    }
}

/// A value, as text where it can be.
#[derive(Serialize, ToSchema)]
pub struct EntryValue<'a> {
    /// The value, where it is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<&'a str>,
    /// The value, where it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<String>,
}

impl<'a> From<&'a [u8]> for EntryValue<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        let value = str::from_utf8(bytes).ok();
        Self { value, value_base64: value.is_none().then(|| BASE64_STANDARD.encode(bytes)) }
    }
}

/// Entries in key order, all from one version.
#[derive(Serialize, ToSchema)]
pub struct Page<'a> {
    #[schema(value_type = String)]
    version: Version,
    entries: Vec<Entry<'a>>,
    /// What to pass as `after` for the next page, or null on the last.
    next: Option<&'a str>,
}

impl<'a> From<&'a evenkeel::Page> for Page<'a> {
    fn from(page: &'a evenkeel::Page) -> Self {
        Self {
            version: page.version,
            entries: page.entries.iter().map(Entry::from).collect(),
            next: page.next.as_deref(),
        }
    }
}

/// A page with no values.
#[derive(Serialize, ToSchema)]
pub struct Keys<'a> {
    #[schema(value_type = String)]
    version: Version,
    keys: Vec<Key<'a>>,
    /// What to pass as `after` for the next page, or null on the last.
    next: Option<&'a str>,
}

#[derive(Serialize, ToSchema)]
struct Key<'a> {
    key: &'a str,
    /// The size of its value.
    bytes: usize,
    #[schema(value_type = String)]
    version: Version,
}

impl<'a> From<&'a evenkeel::Page> for Keys<'a> {
    fn from(page: &'a evenkeel::Page) -> Self {
        let keys = page.entries.iter().map(|it| Key { key: it.key(), bytes: it.value().len(), version: it.version() });
        Self { version: page.version, keys: keys.collect(), next: page.next.as_deref() }
    }
}

/// A probe that passed.
#[derive(Serialize, ToSchema)]
pub struct Health {
    /// `live` or `ready`.
    pub status: &'static str,
}

/// How one node is doing. Counts run from its start.
#[derive(Serialize, ToSchema)]
pub struct Status {
    name: String,
    /// The release of Evenkeel.
    release: &'static str,
    namespace: String,
    /// The version that the node holds.
    #[schema(value_type = String)]
    version: Version,
    revision: u64,
    /// Whether a default read would succeed.
    fresh: bool,
    /// The time since the last pull that finished was sent.
    age_ms: u128,
    lease_ms: u128,
    /// Why the node is not following the store, or null.
    error: Option<String>,
    /// `starting`, `working`, `broken` or `off`.
    hints: &'static str,
    /// Why hints are broken, or null.
    hints_error: Option<String>,
    hints_heard: u64,
    /// The tables that are declared as tracked, as the last check found them.
    tracked: Vec<Tracked>,
    /// How many it holds that the token may read.
    entries: usize,
    pulls: u64,
    values_fetched: u64,
    /// Full reloads after the first load.
    resyncs: u64,
}

/// One of the user's tables, and the key template that its writes touch.
#[derive(Serialize, ToSchema)]
struct Tracked {
    table: String,
    key: String,
    /// Why its writes are not being recorded, or null.
    fault: Option<String>,
}

impl Status {
    /// `in_scope` counts the entries for a caller that may not read them all.
    pub fn new(node: &Node, may_read: impl Fn(&str) -> bool, in_scope: Option<usize>) -> Self {
        let status = node.status();
        Self {
            name: status.name,
            release: env!("CARGO_PKG_VERSION"),
            namespace: node.store().namespace().to_owned(),
            version: status.version,
            revision: status.version.revision(),
            fresh: status.is_fresh,
            age_ms: status.age.as_millis(),
            lease_ms: status.lease.as_millis(),
            error: status.error.map(|error| error.to_string()),
            hints: status.hints.as_str(),
            hints_error: if let HintState::Broken(error) = status.hints { Some(error.to_string()) } else { None },
            hints_heard: status.hints_heard,
            tracked: status
                .tracked
                .into_iter()
                .filter(|it| may_read(&it.key))
                .map(|it| Tracked { table: it.table, key: it.key, fault: it.fault })
                .collect(),
            entries: in_scope.unwrap_or(status.entries),
            pulls: status.pulls,
            values_fetched: status.values_fetched,
            resyncs: status.resyncs,
        }
    }
}
