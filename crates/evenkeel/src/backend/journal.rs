//! The journal: the rows in which the history is stored, beside the entries. `docs/format.md` lists them.
//!
//! A commit writes its own rows. All else that is done with them is written once, above the backends.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::Write;
use super::faults::damaged;
use crate::model::{Change, ChangeKind, Entry, Id, KeyRange, Result, Revision, Version, disjoint};

/// The most entries whose replaced values one commit keeps. The count must fit in the 16 bits of a [`Header`]'s.
pub(crate) const MOST_VALUES: usize = 10_000;
/// The most bytes of them, where the database copies them for itself, and where they pass through this process.
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "mysql"))]
pub(super) const MOST_SQL_BYTES: usize = 16 << 20;
pub(super) const MOST_CARRIED_BYTES: usize = 4 << 20;
/// About what a row takes beyond its value.
pub(crate) const ROW_BYTES: usize = 100;

const MOST_TOUCHES: usize = 100;
const VALUES_LEFT_OUT: i64 = -1;

/// An ordered table of rows, which no pull or scan sees.
#[async_trait]
pub trait Journal: Sync {
    /// The first `limit` rows in the range, in order of key.
    async fn rows(&self, keys: Range<String>, limit: usize) -> Result<Vec<Row>>;

    async fn put_row(&self, row: Row) -> Result<()>;

    async fn clear_rows(&self, keys: Range<String>) -> Result<()>;

    /// Fails, with the remedy, if this store cannot record commits as it is.
    async fn check_recording(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub key: String,
    pub value: Vec<u8>,
    pub commit: Id,
    pub numbers: [i64; 2],
}

/// What a write is to put on record.
#[derive(Clone, Debug)]
pub struct Note {
    pub author: String,
    pub message: String,
    pub keeps_values: bool,
}

/// A commit's own row.
pub(crate) struct Header {
    pub(crate) revision: Revision,
    pub(crate) commit: Id,
    /// Milliseconds since 1970.
    pub(crate) time: i64,
    /// How many rows of replaced values it has, unless they were left out.
    pub(crate) values: Option<usize>,
    /// With those rows.
    pub(crate) bytes: usize,
    body: Vec<u8>,
}

/// An entry that a commit replaced.
#[derive(Clone)]
pub(crate) struct Replaced {
    pub(crate) key: String,
    /// `None` once it has been purged.
    pub(crate) value: Option<Vec<u8>>,
    /// The one that had written it.
    pub(crate) revision: Revision,
}

#[derive(Serialize, Deserialize)]
struct Body<T> {
    author: T,
    message: T,
    ops: Vec<(T, T)>,
}

/// Keys count down, so that a scan meets the newest first.
fn key(table: char, revision: Revision) -> String {
    format!("{table}{:016x}", Revision::MAX - revision.max(0))
}

/// The headers of this revision and all before it.
pub(crate) fn headers_up_to(revision: Revision) -> Range<String> {
    key('c', revision).."d".to_owned()
}

/// The replaced values of this revision and all before it.
pub(crate) fn values_up_to(revision: Revision) -> Range<String> {
    key('v', revision).."w".to_owned()
}

pub(crate) fn values_of(revision: Revision) -> Range<String> {
    key('v', revision)..key('v', revision) + "g"
}

impl Row {
    pub(crate) fn bytes(&self) -> usize {
        ROW_BYTES + self.value.len()
    }
}

impl Header {
    pub(crate) fn read(Row { key, value, commit, numbers: [time, kept] }: Row) -> Result<Self> {
        let down = key.get(1..).and_then(|digits| Revision::from_str_radix(digits, 16).ok()).filter(|down| *down >= 0);
        let revision = Revision::MAX - down.ok_or_else(|| damaged("a stray row in the history"))?;
        let kept = usize::try_from(kept).ok();
        let (count, bytes) = kept.map_or((0, 0), |kept| (kept & 0xFFFF, kept >> 16));
        let bytes = bytes + value.len() + (count + 1) * ROW_BYTES;
        Ok(Self { revision, commit, time, values: kept.map(|_| count), bytes, body: value })
    }

    /// The author, the message and the operations.
    pub(crate) fn open(&self) -> Result<(String, String, Vec<Change>)> {
        let unreadable = || damaged("a record in the history that cannot be read");
        let Body::<String> { author, message, ops } = serde_json::from_slice(&self.body).map_err(|_| unreadable())?;
        let change =
            |(kind, key): (String, _)| Some(Change { revision: self.revision, kind: ChangeKind::parse(&kind)?, key });
        Ok((author, message, ops.into_iter().map(change).collect::<Option<_>>().ok_or_else(unreadable)?))
    }
}

impl Replaced {
    /// The value is the key, a zero byte, and the old value. Purging leaves only the key.
    pub(crate) fn read(row: &Row) -> Self {
        let mut parts = row.value.splitn(2, |byte| *byte == 0);
        let key = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
        Self { key, value: parts.next().map(Vec::from), revision: row.numbers[0] }
    }

    pub(crate) fn purged(self, row: Row) -> Row {
        Row { value: self.key.into(), ..row }
    }
}

impl Write {
    /// For a store that found it too large: gives up the replaced values, and then the record. Returns whether it could.
    pub(crate) fn keep_less(&mut self) -> bool {
        let Some(note) = self.note.take() else { return false };
        self.note = note.keeps_values.then(|| Arc::new(Note { keeps_values: false, ..Arc::unwrap_or_clone(note) }));
        true
    }

    pub(super) fn keeps_values(&self) -> bool {
        self.note.as_ref().is_some_and(|note| note.keeps_values)
    }

    /// Where the entries are that it may replace, in order and with no overlap. Empty unless they are to be kept.
    pub(super) fn replaces(&self) -> Vec<KeyRange> {
        if !self.keeps_values() {
            return Vec::new();
        }
        let of_kind = |kinds: &'static [_]| self.ops.iter().filter(|op| kinds.contains(&op.kind)).map(|op| &op.key);
        let prefixes = disjoint(of_kind(&[ChangeKind::DeletePrefix]).cloned().collect());
        let keys = of_kind(&[ChangeKind::Put, ChangeKind::Delete]);
        let keys = keys.filter(|key| !prefixes.iter().any(|prefix| key.starts_with(prefix)));
        let mut ranges: Vec<_> =
            keys.map(|it| KeyRange::only(it)).chain(prefixes.iter().map(|it| KeyRange::under(it))).collect();
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        ranges
    }

    /// The value of its header, if it is to have one.
    pub(super) fn header(&self) -> Option<Vec<u8>> {
        let Note { author, message, .. } = self.note.as_deref()?;
        // Touches sort last.
        let listed = self.ops.partition_point(|op| op.kind <= ChangeKind::Put) + MOST_TOUCHES;
        let ops = self.ops.iter().take(listed).map(|op| (op.kind.as_str(), &*op.key));
        let ops = ops.chain((self.ops.len() > listed).then_some((ChangeKind::TouchPrefix.as_str(), ""))).collect();
        serde_json::to_vec(&Body { author: &**author, message, ops }).ok()
    }

    /// All its rows, for a backend that has read what it [replaces](Self::replaces). `None` is too much to keep.
    pub(super) fn rows(&self, version: Version, time: i64, replaced: Option<&[Entry]>) -> Vec<Row> {
        let Some(header) = self.header() else { return Vec::new() };
        let replaced = replaced.filter(|_| self.keeps_values());
        let value = |(number, entry): (usize, &Entry)| Row {
            key: format!("{}{number:04x}", key('v', version.revision)),
            value: [entry.key_bytes(), &[0], entry.value()].concat(),
            commit: entry.version().commit,
            numbers: [entry.version().revision, 0],
        };
        let mut rows: Vec<_> = replaced.unwrap_or_default().iter().enumerate().map(value).collect();
        let bytes: usize = rows.iter().map(|row| row.value.len()).sum();
        let kept = replaced.map_or(VALUES_LEFT_OUT, |_| (bytes << 16 | rows.len()) as i64);
        rows.push(Row {
            key: key('c', version.revision),
            value: header,
            commit: version.commit,
            numbers: [time, kept],
        });
        rows
    }
}

/// Gathers the entries that a write replaces, until they are too many to keep.
pub(super) struct Gathered {
    entries: Option<Vec<Entry>>,
    room: usize,
}

impl Gathered {
    pub(super) fn up_to(bytes: usize) -> Self {
        Self { entries: Some(Vec::new()), room: bytes }
    }

    #[cfg(feature = "etcd")]
    pub(super) fn too_much() -> Self {
        Self { entries: None, room: 0 }
    }

    /// Returns whether there is still a point in going on.
    pub(super) fn add(&mut self, entry: Entry) -> bool {
        let room = self.room.checked_sub(entry.key_bytes().len() + 1 + entry.value().len());
        self.entries.take_if(|entries| room.is_none() || entries.len() == MOST_VALUES);
        self.room = room.unwrap_or_default();
        self.entries.as_mut().map(|entries| entries.push(entry)).is_some()
    }

    pub(super) fn entries(&self) -> Option<&[Entry]> {
        self.entries.as_deref()
    }
}
