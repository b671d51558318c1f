//! The data that every contender is given.

use anyhow::{Context, Result};
use evenkeel::{Commit, Entry, Node, Store};

/// The size of the usual catalog.
pub const ENTRIES: usize = 5000;
/// The prefix of every [`key`].
pub const GRAPH: &str = "graphs/g1/";
/// Occurs once in each value and nowhere else, so that values can be counted on the wire.
pub const VALUE_MARK: &str = r#""properties":"#;

const BEFORE_EDITION: &str = r#"{"edition":""#;
const EDITION_DIGITS: usize = 8;

/// The key of the element with this number. Keys sort as their numbers do.
pub fn key(number: usize) -> String {
    format!("{GRAPH}labels/{number:06}")
}

/// The first keys, in one random order that is the same on every run.
pub fn shuffled_keys(entries: usize) -> Vec<String> {
    let mut keys: Vec<_> = (0..entries).map(key).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    keys
}

/// 200 bytes of JSON, as a schema element might be. The catalog starts at edition 0, and each change has a higher one.
pub fn value(edition: usize) -> Vec<u8> {
    format!(r#"{BEFORE_EDITION}{edition:0EDITION_DIGITS$}",{VALUE_MARK}"{}"}}"#, "p".repeat(162)).into_bytes()
}

/// The edition of a [`value`], which must be there.
pub fn edition(value: Option<&[u8]>) -> Result<usize> {
    let digits = value.context("an element is missing")?.get(BEFORE_EDITION.len()..).unwrap_or_default();
    Ok(str::from_utf8(digits.get(..EDITION_DIGITS).context("a value is cut short")?)?.parse()?)
}

/// The edition that a default read on `node` gives.
pub fn edition_on(node: &Node, key: &str) -> Result<usize> {
    edition(node.snapshot()?.get(key).map(Entry::value))
}

/// A commit of one new value.
pub fn change(key: &str, edition: usize) -> Commit {
    Commit::new().put(key, value(edition))
}

/// Writes edition 0 of these keys.
pub async fn seed(store: &Store, keys: &[String]) -> Result<()> {
    for keys in keys.chunks(Commit::MAX_OPERATIONS) {
        store.commit(keys.iter().fold(Commit::new(), |commit, key| commit.put(key, value(0)))).await?;
    }
    Ok(())
}
