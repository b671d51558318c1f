//! A member is a record that lasts until it is removed, and a key on an etcd lease that says it is alive.

use std::collections::BTreeSet;
use std::time::Duration;

use super::connection::Session;
use super::layout::{Layout, Table, pack, row_number, unpack, wall_clock};
use super::wire::{Compare, Found, Grant, KeepAlive, Lease, Pair, Read, Step, Txn};
use crate::backend::faults::{namespace_gone, stored_text};
use crate::backend::{MemberRecord, MemberRow, REQUEST_TIMEOUT, Renewal, milliseconds};
use crate::model::{Id, Result};

const REMOVALS_PER_REQUEST: usize = 256;
const KEEP_ALIVE: &str = "/etcdserverpb.Lease/LeaseKeepAlive";
/// A renewal that seems to lie further in the future than this shows that its member's clock is of no use.
const CLOCK_SLACK_MS: i64 = 1000;

pub(super) async fn join(layout: &Layout, session: &Session, record: &MemberRecord) -> Result<()> {
    let steps = vec![put_record(layout, record), put_on_new_lease(layout, session, record).await?];
    let mut reply = session
        .txn(REQUEST_TIMEOUT, Txn { when: layout.guard([]), then: steps, otherwise: layout.head_and([]) })
        .await?;
    if reply.succeeded { Ok(()) } else { layout.read_head(&mut reply).and(Err(namespace_gone())) }
}

pub(super) async fn renew(layout: &Layout, session: &Session, record: &MemberRecord) -> Result<Renewal> {
    let row = |table| layout.row(table, record.id);
    let is_alive = Compare::present(row(Table::ALIVE));
    let is_newer = Compare::less(row(Table::MEMBERS), pack(&[record.sequence]));
    let txn = Txn {
        when: layout.guard([is_alive.clone(), is_newer, Compare::absent(row(Table::EVICTED))]),
        then: vec![Step::get(row(Table::ALIVE)), put_record(layout, record)],
        otherwise: [Table::ALIVE, Table::EVICTED, Table::MEMBERS].map(|table| Step::get(row(table))).into(),
    };
    let mut reply = session.txn(REQUEST_TIMEOUT, txn).await?;
    let Some(alive) = reply.found()?.pairs.pop() else { return Ok(Renewal::Lost) };
    if !reply.succeeded {
        return Ok(match (reply.value()?, reply.value()?) {
            (Some(_), Some(stored)) if stored < pack(&[record.sequence]) => Renewal::Evicted,
            _ => Renewal::Lost,
        });
    }
    // etcd does not revive a lease that has run out, even while its key is still there.
    let kept: Lease = session.ask(KEEP_ALIVE, KeepAlive { lease: alive.lease }).await?;
    if kept.seconds <= 0 {
        return Ok(Renewal::Lost);
    }
    if alive.value != pack(&[seconds(record.lease)]) {
        let change_lease = Txn::new(vec![is_alive], vec![put_on_new_lease(layout, session, record).await?]);
        if !session.txn(REQUEST_TIMEOUT, change_lease).await?.succeeded {
            return Ok(Renewal::Lost);
        }
    }
    Ok(Renewal::Renewed)
}

/// Extends a member's lease and writes nothing, which etcd allows when it is full. Returns whether that worked.
pub(super) async fn keep_alive(layout: &Layout, session: &Session, record: &MemberRecord) -> Result<bool> {
    let reads = [Table::ALIVE, Table::EVICTED].map(|table| Step::get(layout.row(table, record.id)));
    let mut reply = session.txn(REQUEST_TIMEOUT, Txn::of(reads.into())).await?;
    let (Some(alive), None) = (reply.found()?.pairs.pop(), reply.value()?) else { return Ok(false) };
    let kept: Lease = session.ask(KEEP_ALIVE, KeepAlive { lease: alive.lease }).await?;
    Ok(kept.seconds >= seconds(record.lease))
}

pub(super) async fn list(layout: &Layout, session: &Session) -> Result<Vec<MemberRow>> {
    let reads = [Table::ALIVE, Table::EVICTED, Table::MEMBERS].map(|table| Read::all(layout.rows(table)).into());
    let mut reply = session.txn(REQUEST_TIMEOUT, Txn::of(reads.into())).await?;
    let ids = |found: Found| found.pairs.iter().map(row_number).collect::<Result<BTreeSet<_>>>();
    let (alive, evicted, now) = (ids(reply.found()?)?, ids(reply.found()?)?, wall_clock());
    let member = |pair: &Pair| {
        let (id, ([sequence, renewed_at, lease], report)) = (row_number(pair)?, unpack(&pair.value)?);
        // The clocks never end a lease that etcd still holds. But etcd before 3.4.31 and 3.5.13 can revoke one early
        // after a change of leader, while its member goes on serving, so they do get to prolong one.
        let age = now.saturating_sub(renewed_at);
        let is_live = alive.contains(&id) || (-CLOCK_SLACK_MS..lease).contains(&age);
        let remaining =
            is_live.then(|| Duration::from_millis(lease.saturating_sub(age).min(lease).max(1).cast_unsigned()));
        let report = stored_text(report)?.to_owned();
        Ok(MemberRow { id, sequence, remaining, is_evicted: evicted.contains(&id), report })
    };
    reply.found()?.pairs.iter().map(member).collect()
}

pub(super) async fn remove(layout: &Layout, session: &Session, members: &[(Id, i64)]) -> Result<()> {
    let remove = |&(id, sequence): &(Id, i64)| {
        let keys = [Table::MEMBERS, Table::ALIVE, Table::EVICTED].map(|table| Step::delete(layout.row(table, id)));
        Step::nested(Txn::new(Compare::begins(layout.row(Table::MEMBERS, id), pack(&[sequence])), keys.into()))
    };
    for batch in members.chunks(REMOVALS_PER_REQUEST) {
        let removals = Step::tree(batch.iter().map(remove).collect());
        session.txn(REQUEST_TIMEOUT, Txn::new(layout.guard([]), vec![removals])).await?;
    }
    Ok(())
}

fn put_record(layout: &Layout, record: &MemberRecord) -> Step {
    let numbers = pack(&[record.sequence, wall_clock(), milliseconds(record.lease)]);
    Step::put(layout.row(Table::MEMBERS, record.id), [&numbers, record.report.as_bytes()].concat())
}

async fn put_on_new_lease(layout: &Layout, session: &Session, record: &MemberRecord) -> Result<Step> {
    let seconds = seconds(record.lease);
    let lease: Lease = session.ask("/etcdserverpb.Lease/LeaseGrant", Grant { seconds }).await?;
    Ok(Step::put_leased(layout.row(Table::ALIVE, record.id), pack(&[seconds]), lease.id))
}

/// Rounded up, since a member counts on all of its lease.
fn seconds(lease: Duration) -> i64 {
    lease.as_nanos().div_ceil(1_000_000_000).clamp(1, 1_000_000_000) as i64
}
