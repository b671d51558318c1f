//! Decoding rows. Every SQL store selects the same columns in the same order.

use std::time::Duration;

use super::level;
use crate::backend::faults::{damaged, stored_text};
use crate::backend::{Head, InboxRow, MemberRow, Pull, Pulled, Renewal};
use crate::model::{Change, ChangeKind, Entry, Id, Result, Version};

/// A driver's row. It gives two kinds of value, and all else is read from those.
pub(in crate::backend) trait Columns {
    /// A boolean reads as 0 or 1.
    fn optional_number(&self, column: usize) -> Result<Option<i64>>;

    fn optional_bytes(&self, column: usize) -> Result<Option<&[u8]>>;

    fn number(&self, column: usize) -> Result<i64> {
        self.optional_number(column)?.ok_or_else(|| damaged("NULL in place of a number"))
    }

    fn flag(&self, column: usize) -> Result<bool> {
        Ok(self.number(column)? != 0)
    }

    fn text(&self, column: usize) -> Result<&str> {
        stored_text(self.optional_bytes(column)?.ok_or_else(|| damaged("NULL in place of text"))?)
    }

    /// From a revision and a commit id.
    fn version(&self, namespace: Id, first: usize) -> Result<Version> {
        Ok(Version { namespace, revision: self.number(first)?, commit: self.number(first + 1)? })
    }

    /// From a version, the floor and the report request here. The highest inbox id and whether a member has expired
    /// may be in another row, and so may the [level's columns](level::columns).
    fn head(&self, namespace: Id, first: usize, (state, at): (&Self, usize), level: (&Self, usize)) -> Result<Head> {
        let (is_whole, tracking) = level::read_columns(level.0, level.1)?;
        Ok(Head {
            version: self.version(namespace, first)?,
            floor: self.number(first + 2)?,
            report_request: self.number(first + 3)?,
            inbox: state.optional_number(at)?,
            has_expired_members: state.flag(at + 1)?,
            is_whole,
            tracking,
        })
    }

    fn all_bytes(&self, columns: usize) -> Result<Vec<Vec<u8>>> {
        (0..columns).map(|column| Ok(self.optional_bytes(column)?.unwrap_or_default().to_vec())).collect()
    }

    /// From a tag, the key, the value, the version, and the version that created it.
    fn entry(&self, namespace: Id) -> Result<Entry> {
        let value = self.optional_bytes(2)?.ok_or_else(|| damaged("an entry with no value"))?;
        Ok(Entry::new(self.text(1)?, value, self.version(namespace, 3)?, (self.number(5)?, self.number(6)?)))
    }

    /// A row of a pull has an entry's columns, as far as it needs them. Its tag is `known`, or a kind of change.
    fn add_to(&self, pulled: &mut Pulled, pull: &Pull) -> Result<()> {
        let namespace = pulled.head.version.namespace;
        if self.text(0)? == "known" {
            pulled.known.push(self.version(namespace, 3)?);
            return Ok(());
        }
        let kind = ChangeKind::parse(self.text(0)?).ok_or_else(|| damaged("a kind of tombstone"))?;
        let key = self.text(1)?.to_owned();
        pulled
            .entries
            .extend((kind == ChangeKind::Put && pull.mirrors(&key)).then(|| self.entry(namespace)).transpose()?);
        pulled.changes.push(Change { revision: self.number(3)?, kind, key });
        Ok(())
    }

    fn inbox_row(&self) -> Result<InboxRow> {
        Ok(InboxRow { id: self.number(0)?, touched: self.optional_bytes(1)?.map(Vec::from), is_prefix: self.flag(2)? })
    }

    /// The third column is what is left of the lease in milliseconds, and may be negative.
    fn member(&self) -> Result<MemberRow> {
        Ok(MemberRow {
            id: self.number(0)?,
            sequence: self.number(1)?,
            remaining: u64::try_from(self.number(2)?).ok().filter(|left| *left > 0).map(Duration::from_millis),
            is_evicted: self.flag(3)?,
            report: String::from_utf8_lossy(self.optional_bytes(4)?.unwrap_or_default()).into_owned(),
        })
    }
}

/// From whether the member is evicted, which is unknown if it is lost.
pub(in crate::backend) fn renewal(is_evicted: Option<i64>) -> Renewal {
    is_evicted.map_or(Renewal::Lost, |is_evicted| if is_evicted == 0 { Renewal::Renewed } else { Renewal::Evicted })
}
