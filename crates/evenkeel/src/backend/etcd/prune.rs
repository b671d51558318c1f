//! Forgetting old history. A commit's age is this machine's clock less its writer's.

use std::time::Duration;

use super::connection::Session;
use super::layout::{CommitRecord, Layout, Table, pack, row_number, wall_clock};
use super::wire::{Compare, Key, Read, Step, Txn};
use crate::backend::{PRUNE_BATCH, Pruned, REQUEST_TIMEOUT, RESEND_MEMORY, milliseconds};
use crate::model::{Result, Revision};

pub(super) async fn prune(layout: &Layout, session: &Session, older_than: Duration) -> Result<Pruned> {
    // Losing to a rival means that the rival pruned, but perhaps not as far.
    let overtaken = |commits| Ok(Pruned { commits, has_more: true });
    let mut reply = session.txn(REQUEST_TIMEOUT, Txn::of(layout.head_and([]))).await?;
    let old_floor = layout.read_head(&mut reply)?.floor;
    let expired = oldest(session, layout.rows_after(Table::COMMITS, old_floor), older_than).await?;
    let floor = expired.last().map_or(old_floor, |(revision, _)| *revision);
    if floor > old_floor {
        let guard = layout.guard([Compare::equal(layout.floor(), pack(&[old_floor]))]);
        let forget = Step::delete_all(layout.rows_up_to(Table::CHANGES, floor));
        let raise = Txn::new(guard, vec![Step::put(layout.floor(), pack(&[floor])), forget]);
        if !session.txn(REQUEST_TIMEOUT, raise).await?.succeeded {
            return overtaken(0);
        }
    }

    let below_floor = layout.row(Table::COMMITS, 0)..layout.row(Table::COMMITS, floor);
    let records = oldest(session, below_floor, RESEND_MEMORY).await?;
    if let (Some((first, _)), Some((last, _))) = (records.first(), records.last()) {
        // If a rival has removed these, a new commit may be using one of their requests again.
        let guard = layout.guard([Compare::present(layout.row(Table::COMMITS, *first))]);
        let requests = records.iter().map(|(_, record)| Step::delete(layout.request(record.request))).collect();
        let remove = vec![Step::delete_all(layout.rows_up_to(Table::COMMITS, *last)), Step::tree(requests)];
        if !session.txn(REQUEST_TIMEOUT, Txn::new(guard, remove)).await?.succeeded {
            return overtaken(floor - old_floor);
        }
    }
    Ok(Pruned::new(floor - old_floor, 0, records.len() as i64))
}

/// A batch of commit records, up to the last that is as old as `age`: a stamp from the future must not stop pruning.
async fn oldest(session: &Session, keys: std::ops::Range<Key>, age: Duration) -> Result<Vec<(Revision, CommitRecord)>> {
    let mut records = Vec::new();
    if keys.is_empty() {
        return Ok(records);
    }
    let mut reply = session.txn(REQUEST_TIMEOUT, Txn::of(vec![Read::first(PRUNE_BATCH, keys).into()])).await?;
    let now = wall_clock();
    for pair in reply.found()?.pairs {
        records.push((row_number(&pair)?, CommitRecord::decode(&pair.value)?));
    }
    let is_old = |(_, record): &(_, CommitRecord)| now.saturating_sub(record.at).max(0) >= milliseconds(age);
    records.truncate(records.iter().rposition(is_old).map_or(0, |last| last + 1));
    Ok(records)
}
