//! The members' records, and the timing of their leases, which is kept apart because it needs a clock.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::backend::{MemberRecord, MemberRow, Renewal};
use crate::model::Id;
use crate::runtime::Moment;

#[derive(Clone, Default)]
pub(in crate::backend) struct Members(pub(super) BTreeMap<Id, Member>);

#[derive(Clone)]
pub(super) struct Member {
    pub(super) record: MemberRecord,
    pub(super) is_expired: bool,
    pub(super) is_evicted: bool,
}

/// Since when one observer has seen each member at its present sequence. That is never before the member sent it, so
/// a lease that has run out by this reckoning has run out for the member too.
#[derive(Clone, Default)]
pub(in crate::backend) struct Sightings(BTreeMap<Id, (i64, Moment)>);

impl Members {
    pub(in crate::backend) fn join(&mut self, record: &MemberRecord) {
        self.0.insert(record.id, Member { record: record.clone(), is_expired: false, is_evicted: false });
    }

    pub(in crate::backend) fn renew(&mut self, record: &MemberRecord) -> Renewal {
        match self.0.get_mut(&record.id) {
            Some(member) if !member.is_expired && member.record.sequence < record.sequence => {
                if member.is_evicted {
                    return Renewal::Evicted;
                }
                member.record = record.clone();
                Renewal::Renewed
            }
            _ => Renewal::Lost,
        }
    }

    /// Ends the leases of those that still have these sequences.
    pub(in crate::backend) fn expire(&mut self, members: &[(Id, i64)]) {
        for (id, member) in &mut self.0 {
            member.is_expired |= members.contains(&(*id, member.record.sequence));
        }
    }

    pub(in crate::backend) fn remove(&mut self, members: &[(Id, i64)]) {
        self.0.retain(|id, member| !members.contains(&(*id, member.record.sequence)));
    }

    pub(in crate::backend) fn evict(&mut self, member: Id) {
        self.0.entry(member).and_modify(|member| member.is_evicted = true);
    }

    pub(super) fn is_live(&self, member: Id) -> bool {
        self.0.get(&member).is_some_and(|member| !member.is_expired)
    }

    pub(super) fn has_expired(&self) -> bool {
        self.0.values().any(|member| member.is_expired)
    }
}

impl Sightings {
    /// Call this after each change to the members.
    pub(in crate::backend) fn update(&mut self, members: &Members, now: Moment) {
        self.0.retain(|id, (sequence, _)| members.0.get(id).is_some_and(|it| it.record.sequence == *sequence));
        for (id, member) in &members.0 {
            self.0.entry(*id).or_insert((member.record.sequence, now));
        }
    }

    /// The live members that have stood still for a whole lease, each with its sequence.
    pub(in crate::backend) fn overdue(&self, members: &Members, now: Moment) -> Vec<(Id, i64)> {
        let overdue = members.0.values().filter(|it| !it.is_expired && self.remaining(&it.record, now).is_zero());
        overdue.map(|member| (member.record.id, member.record.sequence)).collect()
    }

    /// A member that is overdue is live until it has been expired.
    pub(in crate::backend) fn rows(&self, members: &Members, now: Moment) -> Vec<MemberRow> {
        let row = |Member { record, is_expired, is_evicted }: &Member| MemberRow {
            id: record.id,
            sequence: record.sequence,
            remaining: (!is_expired).then(|| self.remaining(record, now).max(Duration::from_millis(1))),
            is_evicted: *is_evicted,
            report: record.report.clone(),
        };
        members.0.values().map(row).collect()
    }

    fn remaining(&self, record: &MemberRecord, now: Moment) -> Duration {
        self.0.get(&record.id).map_or(record.lease, |(_, since)| (*since + record.lease).since(now))
    }
}
