//! Pulls and scans. The first request is linearizable, and any others read at its etcd revision.

use std::collections::BTreeMap;

use tokio::sync::mpsc;

use super::connection::Session;
use super::layout::{CommitRecord, Layout, Table, decode_changes, half_entry};
use super::reply::{FIRST_PAGE, PAGE_BYTES, Pages, Reply};
use super::wire::{Read, Step, Txn};
use crate::backend::pool::Batch;
use crate::backend::{Head, Pull, Pulled, Scan, Standing};
use crate::model::{Change, ChangeKind, Entry, KeyRange, Result, Revision, Version};

/// With the head's reads, this stays under half of etcd's default limit on operations.
const READS_PER_REQUEST: usize = 56;

pub(super) async fn pull(layout: &Layout, session: &Session, pull: &Pull) -> Result<Pulled> {
    let versions: Vec<_> = pull.versions().collect();
    let mut groups = versions.chunks(READS_PER_REQUEST);
    let first_group = groups.next().unwrap_or_default();
    let record = |version: &Version| Read::one(layout.row(Table::COMMITS, version.revision));
    let log = pull.since.map(|since| layout.rows_after(Table::CHANGES, since.revision));
    let reads = first_group.iter().map(record).chain(log.clone().map(|keys| Read::first(FIRST_PAGE, keys)));
    let mut reply = session.txn(pull.timeout, Txn::of(layout.head_and(reads.map(Step::from)))).await?;
    let snapshot = reply.snapshot;

    let mut pulled = Pulled::new(layout.read_head(&mut reply)?);
    pulled.known = known(first_group, &mut reply)?;
    for group in groups {
        let reads = group.iter().map(|version| record(version).at(snapshot).into()).collect();
        pulled.known.extend(known(group, &mut session.txn(pull.timeout, Txn::of(reads)).await?)?);
    }
    let is_followed = pull.since.is_some_and(|since| pulled.standing(since) == Standing::Known);
    let Some(log) = log.filter(|_| is_followed) else { return Ok(pulled) };

    let mut news = News::default();
    let mut pages = Pages::new(session, pull.timeout, snapshot, log, Some(reply.found()?));
    while let Some(page) = pages.next(i64::MAX).await? {
        for record in &page {
            decode_changes(record)?.into_iter().for_each(|(change, size)| news.add(change, size));
        }
    }
    let mirrored: Vec<_> = news.puts.iter().filter(|(key, _)| pull.mirrors(key)).collect();
    let mut wanted = mirrored.into_iter().peekable();
    while wanted.peek().is_some() {
        let (mut reads, mut bytes) = (Vec::new(), 0);
        while let Some((key, (_, size))) = wanted.next_if(|_| reads.len() < READS_PER_REQUEST && bytes < PAGE_BYTES) {
            reads.push(Read::all(layout.entries(&KeyRange::only(key))).at(snapshot).into());
            bytes += size;
        }
        let count = reads.len();
        let mut reply = session.txn(pull.timeout, Txn::of(reads)).await?;
        for _ in 0..count {
            let [entry, origin] = &reply.found()?.pairs[..] else { return Err(half_entry()) };
            pulled.entries.push(layout.read_entry(entry, origin)?);
        }
    }
    let puts = news.puts.into_iter().map(|(key, (revision, _))| ((ChangeKind::Put, key), revision));
    pulled.changes =
        puts.chain(news.tombstones).map(|((kind, key), revision)| Change { revision, kind, key }).collect();
    Ok(pulled)
}

pub(super) async fn scan(
    layout: &Layout,
    session: &Session,
    scan: &Scan,
    batches: mpsc::Sender<Vec<Entry>>,
) -> Result<Head> {
    let keys_per_range = scan.limit.saturating_mul(2);
    let ranges = scan.ranges.iter().map(|range| layout.entries(range));
    let ranges: Vec<_> = ranges.filter(|keys| keys_per_range > 0 && !keys.is_empty()).collect();
    let first = ranges.first().map(|keys| Read::first(keys_per_range.min(FIRST_PAGE), keys.clone()).into());
    let mut reply = session.txn(scan.timeout, Txn::of(layout.head_and(first))).await?;
    let head = layout.read_head(&mut reply)?;

    let mut batch = Batch::default();
    for (index, keys) in ranges.into_iter().enumerate() {
        let first = (index == 0).then(|| reply.found()).transpose()?;
        let mut pages = Pages::new(session, scan.timeout, reply.snapshot, keys, first);
        // A page may end between an entry's two keys.
        let (mut wanted, mut unpaired) = (keys_per_range, None);
        while let Some(page) = pages.next(wanted).await? {
            wanted -= page.len() as i64;
            for pair in page {
                let Some(entry) = unpaired.take() else {
                    unpaired = Some(pair);
                    continue;
                };
                if let Some(full) = batch.push(layout.read_entry(&entry, &pair)?)
                    && batches.send(full).await.is_err()
                {
                    return Ok(head);
                }
            }
        }
        if unpaired.is_some() {
            return Err(half_entry());
        }
    }
    let _ = batches.send(batch.rest()).await;
    Ok(head)
}

fn known(versions: &[Version], reply: &mut Reply) -> Result<Vec<Version>> {
    let mut known = Vec::new();
    for version in versions {
        if let Some(record) = reply.value()?
            && CommitRecord::decode(&record)?.commit == version.commit
        {
            known.push(*version);
        }
    }
    Ok(known)
}

/// A stretch of the log, reduced to the newest change of each kind and key.
#[derive(Default)]
struct News {
    /// The revision and size of each entry that was written and still exists.
    puts: BTreeMap<String, (Revision, usize)>,
    tombstones: BTreeMap<(ChangeKind, String), Revision>,
}

impl News {
    fn add(&mut self, Change { revision, kind, key }: Change, size: usize) {
        match kind {
            ChangeKind::Put => {
                self.puts.insert(key, (revision, size));
                return;
            }
            ChangeKind::Delete => drop(self.puts.remove(&key)),
            ChangeKind::DeletePrefix => {
                let later = self.puts.range(key.clone()..).map(|(written, _)| written);
                for gone in later.take_while(|written| written.starts_with(&key)).cloned().collect::<Vec<_>>() {
                    self.puts.remove(&gone);
                }
            }
            ChangeKind::Touch | ChangeKind::TouchPrefix => {}
        }
        self.tombstones.insert((kind, key), revision);
    }
}
