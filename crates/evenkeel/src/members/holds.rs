//! A node's side of its membership. It lives in the node's state, so pinning, swapping and reporting share one lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::report::{Audit, LISTED, Report, ReportedPin, ReportedWork, Target};
use crate::env::{Env, Moment};
use crate::error::{Error, Result};
use crate::node::{Shared, State, View};
use crate::version::{Id, Revision, Version};

const MOST_FOLLOWERS: usize = 1000;

/// One stretch of membership, under one id. Pins and claims end with it.
#[derive(Debug)]
pub(crate) struct Tenure {
    pub(crate) id: Id,
    /// By the node's clock, and before the store's. Zero once the tenure is over.
    deadline: AtomicU64,
}

impl Tenure {
    pub(super) fn new(id: Id, deadline: Moment) -> Self {
        Self { id, deadline: AtomicU64::new(deadline.0) }
    }

    pub(crate) fn deadline(&self) -> Moment {
        Moment(self.deadline.load(Ordering::Acquire))
    }

    pub(super) fn set_deadline(&self, deadline: Moment) {
        self.deadline.store(deadline.0, Ordering::Release);
    }

    pub(super) fn remaining(&self, env: &Env) -> Duration {
        self.deadline().since(env.now())
    }
}

#[derive(Default)]
pub(crate) struct Membership {
    pub(crate) tenure: Option<Arc<Tenure>>,
    /// The tenure that had begun when the last finished pull was sent. A settle may have passed just before the
    /// join, so only a pull after it makes the node fit to serve.
    pub(crate) pulled_as: Option<Id>,
    /// Until when earlier tenures allow default reads. Their records hold settles up for at least that long, unless
    /// the store went back, so a node that joins again after a restore need not turn stale meanwhile.
    pub(crate) inherited: Moment,
    pub(crate) error: Option<Error>,
    pub(super) holds: Holds,
    /// These outlast a tenure: the next one reports them too.
    pub(super) intents: BTreeMap<Id, Target>,
    pub(super) audit: Option<Audit>,
    /// The sequence of the last report sent, and of the last that the store took.
    pub(super) sent: i64,
    pub(super) stored: i64,
    /// What that report said.
    pub(super) report: Report,
    /// The first sequence that has all that someone is waiting to see stored.
    pub(super) wanted: i64,
}

#[derive(Default)]
pub(super) struct Holds {
    /// How many pins there are of each revision and prefix.
    pub(super) pins: BTreeMap<(Revision, String), usize>,
    pub(super) pin_count: usize,
    /// The pin of each name and prefix, and when it lapses.
    pub(super) followers: BTreeMap<(String, String), (Revision, Moment)>,
    pub(super) claims: BTreeMap<String, ClaimState>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClaimState {
    Bid,
    Held,
}

impl Membership {
    /// How long the membership allows default reads.
    pub(crate) fn serves_until(&self) -> Moment {
        self.tenure.as_ref().filter(|tenure| self.pulled_as == Some(tenure.id)).map_or(Moment::PAST, |t| t.deadline())
    }

    pub(crate) fn has_holds(&self) -> bool {
        !(self.holds.pins.is_empty() && self.holds.followers.is_empty() && self.holds.claims.is_empty())
    }

    /// Voids every pin and claim. The record is left to expire, so settles wait out the deadlines already given.
    pub(crate) fn end_tenure(&mut self) {
        self.inherited = self.inherited.max(self.serves_until());
        if let Some(tenure) = self.tenure.take() {
            tenure.set_deadline(Moment::PAST);
        }
        self.holds = Holds::default();
    }

    pub(super) fn is_in(&self, tenure: &Tenure) -> bool {
        self.tenure.as_ref().is_some_and(|present| present.id == tenure.id)
    }
}

impl Shared {
    /// Has the present state stored without delay. Returns the sequence of the first report that will have it.
    pub(crate) fn request_report(&self, state: &mut State) -> i64 {
        state.membership.wanted = state.membership.sent + 1;
        self.report_wanted.notify_one();
        state.membership.wanted
    }

    /// Something has moved on. If a settle may be waiting for this member, the keeper looks at whether it matters.
    pub(crate) fn review_report(&self, state: &State) {
        let Membership { report, sent, stored, .. } = &state.membership;
        if state.head.is_some_and(|head| sent != stored || !report.is_clear_up_to(head.roll_call)) {
            self.report_wanted.notify_one();
        }
    }

    /// Moves a named follower's pin to what it says it holds, and keeps it for as long as `view` is promised.
    pub(crate) fn follow(
        &self,
        state: &mut State,
        name: &str,
        prefix: &str,
        since: Option<Version>,
        view: &View,
    ) -> Result<()> {
        let followers = &mut state.membership.holds.followers;
        let follower = (name.to_owned(), prefix.to_owned());
        let before = followers.get(&follower).copied();
        if before.is_none() && followers.len() >= MOST_FOLLOWERS {
            return Err(Error::invalid("this node has its limit of 1,000 named followers; use another, or no name"));
        }
        // A follower that is being reset holds what it held until it asks again.
        let unreset = before.map_or(view.version.revision, |(held, _)| held.min(view.version.revision));
        let revision = since.map_or(unreset, |since| since.revision);
        // The margin that the node took off its lease is given back, for the follower's clock.
        let lapses = view.fresh_until + (self.settings.lease - self.settings.usable_lease());
        // A view's deadline can be withdrawn, but not one that the follower has been given already.
        followers.insert(follower, (revision, before.map_or(lapses, |(_, promised)| promised.max(lapses))));
        if revision < before.map_or(view.version.revision, |(held, _)| held) {
            self.request_report(state);
        }
        self.review_report(state);
        Ok(())
    }

    pub(super) fn compose_report(&self, state: &mut State) -> Report {
        let now = self.env.now();
        state.membership.holds.followers.retain(|_, (_, lapses)| *lapses > now);
        let Membership { holds, intents, audit, .. } = &state.membership;
        let claims = |wanted| holds.claims.iter().filter(move |(_, state)| **state == wanted).map(|(n, _)| n.clone());
        let is_stopped = state.halted.is_some();
        Report {
            name: self.settings.name.clone(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            version: state.head.map(|head| head.version),
            is_stopped,
            pins: list_pins(holds),
            work: if is_stopped { Vec::new() } else { list_work(state) },
            claims: claims(ClaimState::Held).collect(),
            bids: claims(ClaimState::Bid).collect(),
            intents: intents.values().cloned().collect(),
            audit: audit.clone(),
        }
    }
}

/// The oldest pin on each prefix, and each follower, oldest first.
fn list_pins(holds: &Holds) -> Vec<ReportedPin> {
    let mut oldest = BTreeMap::new();
    for (revision, prefix) in holds.pins.keys() {
        oldest.entry(prefix).or_insert(*revision);
    }
    let own = oldest.into_iter().map(|(prefix, revision)| (revision, prefix, None));
    let followers = holds.followers.iter().map(|((name, prefix), (revision, _))| (*revision, prefix, Some(name)));
    let mut pins: Vec<_> = own.chain(followers).collect();
    pins.sort();
    let rest = pins.get(LISTED).map(|(revision, ..)| ReportedPin {
        prefix: String::new(),
        revision: *revision,
        follower: None,
    });
    let listed = pins.into_iter().take(LISTED);
    listed
        .map(|(revision, prefix, follower)| ReportedPin {
            prefix: prefix.clone(),
            revision,
            follower: follower.cloned(),
        })
        .chain(rest)
        .collect()
}

/// Each reconciler's unfinished keys, or if they are many, its prefix and the first that are failing.
fn list_work(state: &State) -> Vec<ReportedWork> {
    let mut work = Vec::new();
    for queue in &state.reconcilers {
        let item = |key: &String, is_prefix, need, error: Option<&Error>| ReportedWork {
            target: Target { key: key.clone(), is_prefix },
            need,
            error: error.map(Error::to_string),
        };
        let room = LISTED.saturating_sub(work.len());
        if queue.pending().len() <= room {
            let pending = queue.pending().iter();
            work.extend(pending.map(|(key, p)| item(key, false, p.need, p.failure.as_ref().map(|f| &f.error))));
        } else {
            work.extend(
                queue.failing().take(room).map(|(key, p, failure)| item(key, false, p.need, Some(&failure.error))),
            );
            work.extend(queue.oldest_need().map(|need| item(&queue.prefix, true, need, None)));
        }
    }
    work
}
