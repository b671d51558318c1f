//! Reading the history: who changed what, and what it was before.
//!
//! A commit keeps only the values that it replaced. What it wrote is found where the next change to that key has kept it,
//! or else in the entry itself.

mod retention;
mod revert;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use self::walk::Walk;
use super::Store;
use crate::backend::journal::{Header, MOST_VALUES, Replaced, Row, values_of};
use crate::backend::{Pull, Standing};
use crate::model::{
    Change, ChangeKind, Diff, Error, ErrorKind, Log, Page, PastValue, Record, Result, Revision, Version, check_key,
    check_prefix, quoted,
};

/// Some time in the year 6429, so that any time can be printed.
const LATEST_TIME: i64 = 1 << 47;

impl Store {
    /// Up to `limit` commits that changed or touched anything under `prefix`, from the newest back. With `before`, which is
    /// the last page's [`next`](Log::next), it begins below that revision.
    ///
    /// ```
    /// use evenkeel::{Commit, Store};
    ///
    /// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
    /// let store = Store::open("memory:").await?;
    /// let good = store.commit(Commit::new().put("limits/acme", "100")).await?;
    /// store.commit(Commit::new().put("limits/acme", "1").author("on-call").message("Slow them down")).await?;
    ///
    /// let newest = &store.log("limits/", None, 10).await?.records[0];
    /// assert_eq!(newest.author, "on-call");
    /// assert_eq!(store.get_at("limits/acme", good).await?.as_deref(), Some(&b"100"[..]));
    ///
    /// store.revert(newest.version).await?;
    /// assert_eq!(store.get("limits/acme").await?.unwrap().value(), b"100");
    /// # Ok(()) }
    /// ```
    pub async fn log(&self, prefix: &str, before: Option<u64>, limit: usize) -> Result<Log> {
        check_prefix(prefix)?;
        self.log_where(|change| change.affects_prefix(prefix), before, limit).await
    }

    /// As [`log`](Self::log), for the commits that wrote or deleted one key. Each has the [diff](Record::diffs) of that key.
    ///
    /// A page stops early once it has 16 MiB of values.
    pub async fn history(&self, key: &str, before: Option<u64>, limit: usize) -> Result<Log> {
        check_key(key)?;
        let mut log = self.log_where(|change| writes(change, key), before, limit).await?;
        // What the last record replaced, which is what the next one wrote if its revision says so.
        let (mut later, mut bytes) = (None::<Replaced>, 0);
        for mut record in std::mem::take(&mut log.records) {
            let revision = record.version.revision;
            if bytes > Page::MAX_BYTES {
                log.next = Some(record.version.revision() + 1);
                log.gaps.retain(|gap| *gap.start() > record.version.revision());
                break;
            }
            let after = match later.take().filter(|later| later.revision == revision) {
                _ if !puts(&record).any(|put| put == key) => PastValue::Absent,
                Some(later) => past(Some(later)),
                None => self.value_at(key, revision).await?,
            };
            let kept = self.replaced_by(revision).await?.map(|mut all| all.remove(key));
            let before = kept.clone().map_or(PastValue::Unknown, past);
            later = kept.flatten();
            bytes += [&before, &after]
                .map(|it| if let PastValue::Value(value) = it { value.len() } else { 0 })
                .iter()
                .sum::<usize>();
            if (&before, &after) != (&PastValue::Absent, &PastValue::Absent) {
                record.diffs = vec![Diff { key: key.to_owned(), before, after }];
                log.records.push(record);
            }
        }
        Ok(log)
    }

    /// One commit, with a diff of each entry that it wrote or deleted.
    ///
    /// It fails as [`UnknownVersion`](ErrorKind::UnknownVersion) if the history has no record of it.
    pub async fn show(&self, version: Version) -> Result<Record> {
        let mut record = self.record_before(version).await?;
        let mut after = self.values_at(puts(&record).map(str::to_owned).collect(), version.revision).await?;
        for diff in &mut record.diffs {
            diff.after = after.remove(&diff.key).unwrap_or(PastValue::Absent);
        }
        Ok(record)
    }

    /// The value that a key had at a version, or `None` if it had no entry.
    ///
    /// It fails as [`UnknownVersion`](ErrorKind::UnknownVersion) if a gap in the history hides it, or it has been purged.
    pub async fn get_at(&self, key: &str, version: Version) -> Result<Option<Vec<u8>>> {
        check_key(key)?;
        let standing = match version.namespace == self.backend.namespace() {
            true => self.pull(&Pull::about(vec![version])).await?.standing(version),
            false => Standing::Unknown,
        };
        if standing != Standing::Known {
            self.header_of(version).await?;
        }
        let cause = match self.value_at(key, version.revision).await? {
            PastValue::Value(value) => return Ok(Some(value)),
            PastValue::Absent => return Ok(None),
            PastValue::Purged => "it has been purged",
            PastValue::Unknown => "the history has a gap since then, which `evenkeel history` shows",
        };
        Err(Error::new(
            ErrorKind::UnknownVersion,
            format!("the value of {} at version {version} is not known: {cause}", quoted(key)),
        ))
    }

    pub(crate) async fn log_where(
        &self,
        is_wanted: impl Fn(&Change) -> bool,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Log> {
        if !(1..=Log::MAX_RECORDS).contains(&limit) {
            return Err(Error::invalid(format!("a limit of {limit} is out of range; ask for 1 to 1,000 commits")));
        }
        let mut walk = Walk::from_head(self).await?;
        walk.skip_to(
            before.map_or(Revision::MAX, |before| before.saturating_sub(1).try_into().unwrap_or(Revision::MAX)),
        );
        let (mut records, mut last) = (Vec::new(), 0);
        while records.len() < limit
            && let Some(header) = walk.next(0).await?
        {
            let record = self.record(&header)?;
            records.extend(record.changes.iter().any(&is_wanted).then_some(record));
            last = header.revision;
        }
        let next = (records.len() == limit && last > 1).then_some(last.cast_unsigned());
        Ok(Log { version: walk.head, records, gaps: walk.gaps, next })
    }

    /// A record whose diffs do not yet know what the puts wrote.
    async fn record_before(&self, version: Version) -> Result<Record> {
        let mut record = self.record(&self.header_of(version).await?)?;
        let kept = self.replaced_by(version.revision).await?;
        record.has_values = kept.is_some();
        let (mut kept, otherwise) =
            kept.map_or((BTreeMap::new(), PastValue::Unknown), |kept| (kept, PastValue::Absent));
        let deletes =
            record.changes.iter().filter(|it| it.kind == ChangeKind::Delete && !record.has_values).map(Change::key);
        let written: BTreeSet<_> = puts(&record).collect();
        let keys: BTreeSet<_> =
            kept.keys().map(String::as_str).chain(deletes).chain(written.iter().copied()).map(str::to_owned).collect();
        let diff = |key: String| Diff {
            before: kept.remove(&key).map_or(otherwise.clone(), |old| past(Some(old))),
            after: if written.contains(&*key) { PastValue::Unknown } else { PastValue::Absent },
            key,
        };
        record.diffs = keys.into_iter().map(diff).collect();
        Ok(record)
    }

    async fn value_at(&self, key: &str, revision: Revision) -> Result<PastValue> {
        Ok(self.values_at([key.to_owned()].into(), revision).await?.remove(key).unwrap_or(PastValue::Unknown))
    }

    /// The first commit after `revision` to write a key has kept what it then held. With none, the entry has it still.
    async fn values_at(&self, keys: BTreeSet<String>, revision: Revision) -> Result<BTreeMap<String, PastValue>> {
        let (mut values, mut open) = (BTreeMap::new(), BTreeMap::new());
        // The entries are read first, so that the walk meets any commit which changes them meanwhile.
        let mut entries = self.get_all(&keys).await?;
        for key in keys {
            match entries.remove(&key) {
                Some(entry) if entry.version().revision <= revision => {
                    drop(values.insert(key, PastValue::Value(entry.value().into())))
                }
                entry => drop(open.insert(key, (entry.is_some(), None))),
            }
        }
        if open.is_empty() {
            return Ok(values);
        }
        let mut walk = Walk::from_head(self).await?;
        while let Some(header) = walk.next(revision).await? {
            for change in header.open()?.2.iter().filter(|change| change.kind <= ChangeKind::Put) {
                let under = open.range_mut(change.key.clone()..).take_while(|(key, _)| change.affects(key));
                under.for_each(|(_, (_, first))| *first = Some(header.revision));
            }
        }
        let is_whole_below = |end: Revision| walk.gaps.iter().all(|gap| *gap.start() >= end.cast_unsigned());
        for first in open.values().map(|(_, first)| *first).collect::<BTreeSet<_>>() {
            let mut kept = match first {
                Some(first) => self.replaced_by(first).await?,
                None => Some(BTreeMap::new()),
            };
            for (key, (is_there, _)) in open.iter().filter(|(_, (_, it))| *it == first) {
                let value = match kept.as_mut().map(|kept| kept.remove(key)) {
                    // Its revision proves that nothing replaced it sooner, whatever gaps lie between.
                    Some(Some(old)) if old.revision <= revision => past(Some(old)),
                    Some(None) if is_whole_below(first.unwrap_or(Revision::MAX)) && (first.is_some() || !is_there) => {
                        PastValue::Absent
                    }
                    _ => PastValue::Unknown,
                };
                values.insert(key.clone(), value);
            }
        }
        Ok(values)
    }

    async fn header_of(&self, version: Version) -> Result<Header> {
        let mut walk = Walk::from_head(self).await?;
        if version.namespace != walk.head.namespace || version.revision > walk.head.revision {
            return Err(version.unknown());
        }
        walk.skip_to(version.revision);
        match walk.next(version.revision - 1).await? {
            Some(header) if header.commit == version.commit => Ok(header),
            Some(_) => Err(version.unknown()),
            None => Err(Error::new(
                ErrorKind::UnknownVersion,
                format!(
                    "the history has no record of version {version}: that has been pruned, or was written with history \
                     off or by release 0.1.0; `evenkeel log` shows what there is"
                ),
            )),
        }
    }

    /// `None` if they were not kept, or have just been pruned.
    async fn replaced_by(&self, revision: Revision) -> Result<Option<BTreeMap<String, Replaced>>> {
        let rows = self.value_rows(revision).await?;
        // A prune takes the header first, so one that is still there vouches for the rows.
        let count = Walk::header(self, revision).await?.and_then(|header| header.values);
        let by_key = |count| rows.iter().take(count).map(Replaced::read).map(|old| (old.key.clone(), old)).collect();
        Ok(count.filter(|count| *count <= rows.len()).map(by_key))
    }

    async fn value_rows(&self, revision: Revision) -> Result<Vec<Row>> {
        let journal = self.backend.journal();
        self.request(|| journal.rows(values_of(revision), MOST_VALUES)).await
    }

    fn record(&self, header: &Header) -> Result<Record> {
        let (author, message, changes) = header.open()?;
        let version = Version { namespace: self.backend.namespace(), revision: header.revision, commit: header.commit };
        let time = UNIX_EPOCH + Duration::from_millis(header.time.clamp(0, LATEST_TIME).cast_unsigned());
        Ok(Record { version, time, author, message, changes, has_values: header.values.is_some(), diffs: Vec::new() })
    }
}

/// A touch alters no entry.
fn writes(change: &Change, key: &str) -> bool {
    change.kind <= ChangeKind::Put && change.affects(key)
}

fn puts(record: &Record) -> impl Iterator<Item = &str> {
    record.changes.iter().filter(|change| change.kind == ChangeKind::Put).map(Change::key)
}

fn past(old: Option<Replaced>) -> PastValue {
    old.map_or(PastValue::Absent, |old| old.value.map_or(PastValue::Purged, PastValue::Value))
}
