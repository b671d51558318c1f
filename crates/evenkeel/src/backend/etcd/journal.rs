//! The journal, and reading what a commit replaces. etcd cannot copy a value, so those pass through this process.

use std::ops::Range;

use async_trait::async_trait;

use super::Etcd;
use super::connection::Session;
use super::layout::{CommitRecord, Layout, Table, decode_changes, pack, unpack};
use super::reply::{FIRST_PAGE, Pages, Reply};
use super::wire::{Read, Step, Txn};
use crate::backend::faults::stored_text;
use crate::backend::journal::{Gathered, Journal, MOST_CARRIED_BYTES, Row};
use crate::backend::{REQUEST_TIMEOUT, Write};
use crate::model::{ChangeKind, KeyRange, Result, Version};

/// So few that the largest values still fit in a reply.
const RANGES_AT_ONCE: usize = 24;

#[async_trait]
impl Journal for Etcd {
    async fn rows(&self, keys: Range<String>, limit: usize) -> Result<Vec<Row>> {
        let (layout, limit) = (&self.layout, limit as i64);
        let keys = layout.journal(&keys.start)..layout.journal(&keys.end);
        self.run(|session| async move {
            let first = Read::first(limit.min(FIRST_PAGE), keys.clone());
            let mut reply = session.txn(REQUEST_TIMEOUT, Txn::of(vec![first.into()])).await?;
            let mut pages = Pages::new(&session, REQUEST_TIMEOUT, reply.snapshot, keys, Some(reply.found()?));
            let (mut rows, root) = (Vec::new(), layout.journal("").len());
            while let Some(page) = pages.next(limit - rows.len() as i64).await? {
                for pair in page {
                    let ([commit, first, second], value) = unpack(&pair.value)?;
                    let key = stored_text(&pair.key[root..])?.to_owned();
                    rows.push(Row { key, value: value.into(), commit, numbers: [first, second] });
                }
            }
            Ok(rows)
        })
        .await
    }

    async fn put_row(&self, row: Row) -> Result<()> {
        self.write_if(Vec::new(), put(&self.layout, row)).await
    }

    async fn clear_rows(&self, keys: Range<String>) -> Result<()> {
        self.write_if(Vec::new(), Step::delete_all(self.layout.journal(&keys.start)..self.layout.journal(&keys.end)))
            .await
    }
}

pub(super) fn put(layout: &Layout, Row { key, value, commit, numbers: [first, second] }: Row) -> Step {
    Step::put(layout.journal(&key), [pack(&[commit, first, second]), value].concat())
}

/// The entries that a write would replace if it followed one head.
pub(super) struct Replaced {
    pub(super) head: Version,
    pub(super) gathered: Gathered,
}

impl Replaced {
    /// An old copy will do, and is quicker to get: the swap succeeds only at the head that was read with them.
    pub(super) async fn read(
        layout: &Layout,
        session: &Session,
        write: &Write,
        ranges: &[KeyRange],
        at: Option<i64>,
    ) -> Result<Self> {
        let (mut snapshot, mut head, mut gathered) = (at, None, Gathered::up_to(MOST_CARRIED_BYTES));
        'ranges: for ranges in ranges.chunks(RANGES_AT_ONCE) {
            // An entry is two keys.
            let reads = ranges.iter().map(|range| Read::first(2, layout.entries(range)));
            let reads =
                [Read::one(layout.head())].into_iter().chain(reads).map(|it| it.at(snapshot.unwrap_or(0)).into());
            let mut reply = session.txn(write.timeout, Txn::of(reads.collect())).await?;
            let snapshot = *snapshot.get_or_insert(reply.snapshot);
            head = reply.value()?.map(|stamp| unpack::<2>(&stamp).map(|(numbers, _)| numbers)).transpose()?;
            for range in ranges {
                let mut pages =
                    Pages::new(session, write.timeout, snapshot, layout.entries(range), Some(reply.found()?));
                let mut unpaired = None;
                while let Some(page) = pages.next(i64::MAX).await? {
                    for pair in page {
                        match unpaired.take() {
                            None => unpaired = Some(pair),
                            Some(entry) if gathered.add(layout.read_entry(&entry, &pair)?) => {}
                            Some(_) => break 'ranges,
                        }
                    }
                }
            }
        }
        // With no head the swap fails, and its survey says why.
        let [revision, commit] = head.unwrap_or_default();
        Ok(Self { head: layout.version(revision, commit), gathered })
    }

    /// Reads for a survey, which show whether these entries are still as they were.
    pub(super) fn checks(&self, layout: &Layout) -> [Step; 2] {
        let since = Read::first(FIRST_PAGE, layout.rows_after(Table::CHANGES, self.head.revision));
        [Step::get(layout.row(Table::COMMITS, self.head.revision)), since.into()]
    }

    /// Moves on to the survey's head if it can, so that a writer who lost a race needs no more round trips than its rivals.
    pub(super) fn follow(&mut self, reply: &mut Reply, ranges: &[KeyRange], head: Version) -> Result<()> {
        let record = reply.value()?.map(|record| CommitRecord::decode(&record)).transpose()?;
        let since = reply.found()?.pairs;
        let mut is_unchanged = record.is_some_and(|record| record.commit == self.head.commit)
            && since.len() as i64 == head.revision - self.head.revision;
        for (change, _) in since.iter().map(decode_changes).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let changed =
                if change.kind.is_prefix() { KeyRange::under(&change.key) } else { KeyRange::only(&change.key) };
            is_unchanged &= change.kind > ChangeKind::Put
                || ranges.iter().all(|it| it.end <= changed.start || changed.end <= it.start);
        }
        if is_unchanged {
            self.head = head;
        }
        Ok(())
    }
}
