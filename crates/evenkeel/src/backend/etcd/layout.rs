//! The keys and values that are stored. Numbers are fixed in width, so that etcd's order of bytes is their order.

use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use super::reply::Reply;
use super::wire::{Compare, Key, Pair, Step};
use crate::backend::faults::{check_format, damaged, namespace_gone, stored_text};
use crate::backend::{FORMAT, Head};
use crate::model::{Change, ChangeKind, Entry, Error, Id, KeyRange, Op, Result, Revision, Version};

/// The keys of one namespace.
pub(super) struct Layout {
    pub(super) namespace: Id,
    name_key: Key,
    root: String,
}

/// The sets of keys that are named by a number: a revision, or a member's id.
#[derive(Clone, Copy)]
pub(super) struct Table(&'static str);

impl Layout {
    pub(super) fn new(name: &str, namespace: Id) -> Self {
        Self { namespace, name_key: name_key(name), root: format!("/evenkeel/{namespace:016x}/") }
    }

    pub(super) fn head(&self) -> Key {
        self.key("head")
    }

    pub(super) fn floor(&self) -> Key {
        self.key("floor")
    }

    pub(super) fn report_request(&self) -> Key {
        self.key("roll-call")
    }

    pub(super) fn hint(&self) -> Key {
        self.key("hint")
    }

    pub(super) fn journal(&self, key: &str) -> Key {
        self.key(&format!("history/{key}"))
    }

    pub(super) fn all(&self) -> Range<Key> {
        self.key("")..self.key("~")
    }

    pub(super) fn request(&self, request: [u8; 16]) -> Key {
        self.key(&format!("requests/{:032x}", u128::from_be_bytes(request)))
    }

    pub(super) fn row(&self, table: Table, number: i64) -> Key {
        self.key(&format!("{}/{number:016x}", table.0))
    }

    pub(super) fn rows(&self, table: Table) -> Range<Key> {
        self.row(table, 0)..self.key(&format!("{}/g", table.0))
    }

    pub(super) fn rows_after(&self, table: Table, number: i64) -> Range<Key> {
        [self.row(table, number), vec![0]].concat()..self.rows(table).end
    }

    pub(super) fn rows_up_to(&self, table: Table, number: i64) -> Range<Key> {
        self.row(table, 0)..self.rows_after(table, number).start
    }

    /// Holds an entry's version and value.
    pub(super) fn entry(&self, key: &[u8]) -> Key {
        [self.root.as_bytes(), b"entries/", key].concat()
    }

    /// Holds the version that created an entry. It is apart so that a put need not read first, and it sorts next, in
    /// every [`KeyRange`] that has the entry.
    pub(super) fn origin(&self, key: &str) -> Key {
        [self.entry(key.as_bytes()), vec![0]].concat()
    }

    pub(super) fn entries(&self, range: &KeyRange) -> Range<Key> {
        self.entry(&range.start)..self.entry(&range.end)
    }

    pub(super) fn read_entry(&self, entry: &Pair, origin: &Pair) -> Result<Entry> {
        let key = entry.key.strip_prefix(&self.entry(b"")[..]);
        let key = key.filter(|_| origin.key.strip_suffix(&[0]) == Some(&entry.key));
        let key = stored_text(key.ok_or_else(half_entry)?)?;
        let ([revision, commit], rest) = unpack(&entry.value)?;
        let value = rest.strip_prefix(b":").ok_or_else(half_entry)?;
        Ok(Entry::new(key, value, self.version(revision, commit), unpack(&origin.value)?.0.into()))
    }

    pub(super) fn version(&self, revision: Revision, commit: Id) -> Version {
        Version { namespace: self.namespace, revision, commit }
    }

    /// Binds the name to this namespace.
    pub(super) fn claim_name(&self) -> Step {
        Step::put(self.name_key.clone(), pack(&[self.namespace]))
    }

    /// What every write demands: this format, and this namespace under the name.
    pub(super) fn guard(&self, more: impl IntoIterator<Item = Compare>) -> Vec<Compare> {
        let format = Compare::equal(format_key(), FORMAT.to_string().into());
        [format, Compare::equal(self.name_key.clone(), pack(&[self.namespace]))].into_iter().chain(more).collect()
    }

    /// The reads that [`read_head`](Self::read_head) takes from a reply, and then `more`.
    pub(super) fn head_and(&self, more: impl IntoIterator<Item = Step>) -> Vec<Step> {
        let values =
            [format_key(), self.name_key.clone(), self.head(), self.floor(), self.report_request()].map(Step::get);
        let counts = [Table::MEMBERS, Table::ALIVE].map(|table| Step::count(self.rows(table)));
        values.into_iter().chain(counts).chain(more).collect()
    }

    pub(super) fn read_head(&self, reply: &mut Reply) -> Result<Head> {
        read_format(&reply.value()?.ok_or_else(namespace_gone)?)?;
        let mut next = || reply.value()?.ok_or_else(namespace_gone);
        if next()? != pack(&[self.namespace]) {
            return Err(namespace_gone());
        }
        let ([revision, commit], [floor], [report_request]) =
            (unpack(&next()?)?.0, unpack(&next()?)?.0, unpack(&next()?)?.0);
        let has_expired_members = reply.found()?.count > reply.found()?.count;
        let version = self.version(revision, commit);
        Ok(Head { version, floor, report_request, inbox: None, has_expired_members, is_whole: true, tracking: None })
    }

    fn key(&self, name: &str) -> Key {
        format!("{}{name}", self.root).into()
    }
}

impl Table {
    pub(super) const COMMITS: Self = Self("commits");
    pub(super) const CHANGES: Self = Self("changes");
    pub(super) const MEMBERS: Self = Self("members");
    pub(super) const ALIVE: Self = Self("alive");
    pub(super) const EVICTED: Self = Self("evicted");
}

pub(super) fn format_key() -> Key {
    b"/evenkeel/format".into()
}

pub(super) fn name_key(name: &str) -> Key {
    format!("/evenkeel/names/{name}").into()
}

pub(super) fn read_format(value: &[u8]) -> Result<()> {
    check_format(stored_text(value)?.parse().map_err(|_| damaged("a format that is not a number"))?)
}

/// The number that ends the key of a [`Table`]'s row.
pub(super) fn row_number(pair: &Pair) -> Result<i64> {
    Ok(unpack::<1>(&pair.key[pair.key.len().saturating_sub(DIGITS)..])?.0[0])
}

pub(super) fn half_entry() -> Error {
    damaged("half of an entry")
}

const DIGITS: usize = 16;

pub(super) fn pack(numbers: &[i64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| format!("{number:016x}").into_bytes()).collect()
}

/// The numbers that begin a value, and the rest of it.
pub(super) fn unpack<const N: usize>(mut bytes: &[u8]) -> Result<([i64; N], &[u8])> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        let digits = bytes.split_off(..DIGITS).and_then(|digits| std::str::from_utf8(digits).ok());
        let parsed = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        *number = parsed.ok_or_else(|| damaged("a record that does not begin with its numbers"))?.cast_signed();
    }
    Ok((numbers, bytes))
}

pub(super) fn stamp(version: Version) -> Vec<u8> {
    pack(&[version.revision, version.commit])
}

/// The colon lets [`Compare::begins`] find the version, whatever the value.
pub(super) fn entry_value(version: Version, value: &[u8]) -> Vec<u8> {
    [&stamp(version)[..], b":", value].concat()
}

pub(super) struct CommitRecord {
    pub(super) commit: Id,
    pub(super) at: i64,
    pub(super) request: [u8; 16],
}

impl CommitRecord {
    pub(super) fn encode(&self) -> Vec<u8> {
        let request = u128::from_be_bytes(self.request);
        pack(&[self.commit, self.at, (request >> 64) as i64, request as i64])
    }

    pub(super) fn decode(value: &[u8]) -> Result<Self> {
        let ([commit, at, high, low], _) = unpack(value)?;
        let request = u128::from(high.cast_unsigned()) << 64 | u128::from(low.cast_unsigned());
        Ok(Self { commit, at, request: request.to_be_bytes() })
    }
}

/// A line for each operation: its kind, the size of its value, and its key, which holds no control character.
pub(super) fn encode_changes(ops: &[Op]) -> Vec<u8> {
    ops.iter().flat_map(|op| format!("{} {} {}\n", op.kind.as_str(), op.value.len(), op.key).into_bytes()).collect()
}

/// A commit's changes, each with the size of its value.
pub(super) fn decode_changes(pair: &Pair) -> Result<Vec<(Change, usize)>> {
    let revision = row_number(pair)?;
    let decode = |line: &str| {
        let (kind, rest) = line.split_once(' ')?;
        let (size, key) = rest.split_once(' ')?;
        Some((Change { revision, kind: ChangeKind::parse(kind)?, key: key.to_owned() }, size.parse().ok()?))
    };
    stored_text(&pair.value)?.lines().map(|line| decode(line).ok_or_else(|| damaged("an unknown change"))).collect()
}

/// Milliseconds since 1970.
#[expect(clippy::disallowed_methods, reason = "etcd has no clock to read, and these times pass between machines")]
pub(super) fn wall_clock() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
