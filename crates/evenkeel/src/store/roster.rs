//! The members of a namespace, as anyone with a store sees them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Store;
use crate::backend::{MemberRow, Signal};
use crate::model::{Commit, Report, Result, Target, Version};

const REMOVED_AT_ONCE: usize = 500;

pub(crate) type Roster = Vec<(MemberRow, Report)>;

/// A node, as it last reported itself. An idle node reports every third of its lease.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Member {
    /// Tells apart members with one name. A node that joins again has a new id.
    pub id: String,
    /// The node's name.
    pub name: String,
    /// The release of Evenkeel that it runs.
    pub release: String,
    /// The version that it held, or `None` if it was still loading.
    pub version: Option<Version>,
    /// How many commits that version is behind the head.
    pub lag: u64,
    /// What is left of its lease: zero once it has expired.
    pub lease_remaining: Duration,
    /// Its whole lease, which release 0.1.0 does not report.
    pub lease: Option<Duration>,
    /// Whether its renewals are being refused.
    pub is_evicted: bool,
    /// Its oldest pin on each prefix, and its named followers.
    pub pins: Vec<MemberPin>,
    /// The keys that its reconcilers are failing on.
    pub failing: Vec<MemberFailure>,
    /// The names of its claims.
    pub claims: Vec<String>,
}

/// A pin that a [`Member`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberPin {
    /// The pinned prefix. Past 100 pins, the rest are reported as one on the empty prefix.
    pub prefix: String,
    /// The pinned revision.
    pub revision: u64,
    /// The named follower that it is held for, if any.
    pub follower: Option<String>,
}

/// A key that a [`Member`]'s reconciler is failing on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MemberFailure {
    /// The key.
    pub key: String,
    /// The last failure.
    pub error: String,
}

impl Store {
    /// Every member, in order of name.
    ///
    /// A member that is behind the head is first asked to report, and given a moment to do so. So a lag is the
    /// member's own, and not merely that of its last report.
    pub async fn members(&self) -> Result<Vec<Member>> {
        const REPORT_WAIT: Duration = Duration::from_millis(400);
        let head = self.head().await?;
        let is_behind = |(row, report): &(MemberRow, Report)| {
            row.remaining.is_some() && report.version.is_none_or(|version| version.revision < head.revision)
        };
        let mut roster = self.roster().await?;
        if roster.iter().any(is_behind) {
            self.request_reports(head).await?;
            let (give_up, mut pause) = (self.env.now() + REPORT_WAIT, Duration::from_millis(5));
            while roster.iter().any(is_behind) && self.env.now() < give_up {
                self.env.sleep(pause.min(give_up.since(self.env.now()))).await;
                pause *= 2;
                roster = self.roster().await?;
            }
        }
        let mut members: Vec<_> = roster.into_iter().map(|(row, report)| Member::new(&row, report, head)).collect();
        members.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        Ok(members)
    }

    /// Refuses the renewals of the members called `name`, and returns how many there are.
    ///
    /// Each loses its pins and claims when its present lease ends, and then joins again as a new member.
    pub async fn evict(&self, name: &str) -> Result<usize> {
        let mut roster = self.roster().await?;
        roster.retain(|(row, report)| report.name == name && row.remaining.is_some());
        for (row, _) in &roster {
            self.request(|| self.backend.evict(row.id)).await?;
        }
        Ok(roster.len())
    }

    /// Asks members to report on everything up to `version`. The request is stored, so any pull sees it.
    pub(crate) async fn request_reports(&self, version: Version) -> Result<()> {
        self.request(|| self.backend.request_reports(version.revision)).await?;
        if let Some(signals) = self.backend.signals().filter(|_| self.announcer.is_some()) {
            // If it is lost, the members' polls find the stored request.
            let _ = self.request(|| signals.send(Signal::ReportRequest)).await;
        }
        Ok(())
    }

    pub(crate) async fn roster(&self) -> Result<Roster> {
        let rows = self.request(|| self.backend.members()).await?;
        Ok(rows.into_iter().map(|row| (Report::decode(&row.report), row)).map(|(report, row)| (row, report)).collect())
    }

    /// Removes the expired, and returns the rest. An expired member whose fence is held is among the rest.
    pub(crate) async fn live_members(&self) -> Result<Roster> {
        let roster = self.roster().await?;
        let expired: Vec<_> = roster.iter().filter(|(row, _)| row.remaining.is_none()).collect();
        if expired.is_empty() {
            return Ok(roster);
        }
        // The touches go first. A crash in between only repeats them, since the records are still there.
        let touched = self.touched_for.lock().clone();
        let untouched = expired.iter().filter(|(row, _)| !touched.contains(&(row.id, row.sequence)));
        let intents: BTreeSet<&Target> = untouched.flat_map(|(_, report)| &report.intents).collect();
        for intents in Vec::from_iter(intents).chunks(Commit::MAX_OPERATIONS) {
            self.commit(intents.iter().fold(Commit::new(), |commit, target| target.touch(commit))).await?;
        }
        let expired: Vec<_> = expired.iter().map(|(row, _)| (row.id, row.sequence)).collect();
        for expired in expired.chunks(REMOVED_AT_ONCE) {
            self.request(|| self.backend.remove(expired)).await?;
        }
        let roster = self.roster().await?;
        let remains = |member: &(_, _)| roster.iter().any(|(row, _)| (row.id, row.sequence) == *member);
        *self.touched_for.lock() = expired.into_iter().filter(remains).collect();
        Ok(roster)
    }
}

impl Member {
    /// Whether it has missed a renewal, so that it is probably frozen, dead or cut off.
    pub fn is_silent(&self) -> bool {
        self.lease_remaining.is_zero() || self.lease.is_some_and(|lease| self.lease_remaining < lease / 2)
    }

    pub(crate) fn new(row: &MemberRow, report: Report, head: Version) -> Self {
        let pins = report.pins.into_iter().map(|pin| MemberPin {
            prefix: pin.prefix,
            revision: pin.revision.cast_unsigned(),
            follower: pin.follower,
        });
        let failing =
            report.work.into_iter().filter_map(|work| Some(MemberFailure { key: work.target.key, error: work.error? }));
        Self {
            id: format!("{:016x}", row.id),
            name: report.name,
            release: report.release,
            version: report.version,
            lag: head.revision().saturating_sub(report.version.map_or(0, |version| version.revision())),
            lease_remaining: row.remaining.unwrap_or_default(),
            lease: (report.lease_ms > 0).then(|| Duration::from_millis(report.lease_ms)),
            is_evicted: row.is_evicted,
            pins: pins.collect(),
            failing: failing.collect(),
            claims: report.claims,
        }
    }
}
