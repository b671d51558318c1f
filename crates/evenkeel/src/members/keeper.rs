//! The tasks that keep a node a member, and that clear away those who no longer are.

use std::sync::Arc;
use std::time::Duration;

use super::holds::Tenure;
use super::report::Report;
use crate::backend::{MemberRecord, Renewal};
use crate::backoff::Backoff;
use crate::env::{Moment, until};
use crate::error::{Error, Result};
use crate::node::Shared;
use crate::store::harmless;

const LEAVE_WAIT: Duration = Duration::from_secs(1);
/// How long leaving waits for the tasks that were just stopped to drop their pins and claims.
const LET_GO_WAIT: Duration = Duration::from_millis(100);
const REPORT_WAIT: Duration = Duration::from_secs(5);
/// While a settle waits on work that keeps moving, reports space out up to this.
const LONGEST_REPORT_GAP: Duration = Duration::from_millis(50);

pub(crate) struct Keeper {
    shared: Arc<Shared>,
    renew_at: Moment,
    backoff: Backoff,
    gap: Backoff,
}

impl Keeper {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let backoff = Backoff::new(Duration::from_millis(50), (shared.settings.lease / 6).min(Duration::from_secs(1)));
        Self {
            shared,
            renew_at: Moment::PAST,
            backoff,
            gap: Backoff::new(Duration::from_millis(1), LONGEST_REPORT_GAP),
        }
    }

    pub(crate) async fn run(mut self) {
        loop {
            self.wait_until_due().await;
            match self.step().await {
                Ok(()) => self.backoff.reset(),
                Err(error) => {
                    self.shared.state.lock().membership.error = Some(error);
                    self.shared.reported.notify_waiters();
                    self.renew_at = Moment::PAST;
                    self.shared.env.sleep(self.backoff.next(&self.shared.env)).await;
                    self.shared.store_answers().await;
                }
            }
        }
    }

    /// A renewal is due, someone wants a report, or a settle would learn something from one.
    async fn wait_until_due(&mut self) {
        let (shared, env) = (&self.shared, &self.shared.env);
        loop {
            let (wake_at, is_awaited) = {
                let mut state = shared.state.lock();
                let roll_call = state.head.map_or(0, |head| head.roll_call);
                let present = shared.compose_report(&mut state);
                let member = &state.membership;
                let is_news = present.bearing_on(roll_call) != member.report.bearing_on(roll_call);
                if member.tenure.is_none() || member.wanted > member.stored || is_news || env.now() >= self.renew_at {
                    return;
                }
                let lapses = member.holds.followers.values().map(|(_, lapses)| *lapses);
                (lapses.fold(self.renew_at, Moment::min), !present.is_clear_up_to(roll_call))
            };
            if !is_awaited {
                self.gap.reset();
            }
            let sleep_from = env.now();
            if env.within(wake_at.since(sleep_from), shared.report_wanted.notified()).await.is_none() {
                if wake_at == self.renew_at {
                    return;
                }
            } else if is_awaited {
                env.sleep_until(sleep_from + self.gap.next(env)).await;
            }
        }
    }

    /// Renews the member, or joins as a new one.
    pub(crate) async fn step(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        let (tenure, report, sequence, is_retry) = {
            let mut state = shared.state.lock();
            if let Some(halted) = &state.halted {
                return Err(halted.clone());
            }
            state.check_writable()?;
            state.membership.sent += 1;
            let report = shared.compose_report(&mut state);
            let member = &state.membership;
            (member.tenure.clone(), report, member.sent, member.error.is_some())
        };
        // Each attempt to join has a new id, so that one which arrives late cannot bring back a removed member.
        let id = tenure.as_ref().map_or_else(|| shared.env.new_id(), |tenure| tenure.id);
        let record = MemberRecord { id, sequence, lease: shared.settings.lease, report: report.encode() };
        let sent_at = shared.env.now();
        let renewal = match tenure {
            Some(_) => {
                // One renewal that hangs must leave time for another. A retry waits longer, in case the store is slow.
                let limit = if is_retry { Duration::MAX } else { shared.settings.lease / 3 };
                let renewal = shared.env.within(limit, shared.own_store.backend.renew(&record)).await;
                renewal.unwrap_or_else(|| Err(Error::unavailable("the store was slow to renew this node's lease")))
            }
            None => shared.own_store.backend.join(&record).await.map(|()| Renewal::Renewed),
        };
        match (renewal.map_err(harmless)?, tenure) {
            (Renewal::Renewed, tenure) => {
                self.renew_at = sent_at + shared.settings.lease / 3;
                self.stored(tenure, &record, report, sent_at + shared.settings.usable_lease());
                if shared.env.within(shared.settings.lease / 3, shared.has_lost_a_claim()).await == Some(true) {
                    self.end("another member holds one of its claims, as after a failover");
                }
            }
            (Renewal::Evicted, Some(tenure)) => {
                shared.state.lock().membership.error =
                    Some(Error::unavailable("this member was evicted, and joins again when its lease ends"));
                shared.env.sleep_until(tenure.deadline()).await;
                self.end("it was evicted");
            }
            _ => self.end("its lease ended"),
        }
        Ok(())
    }

    fn stored(&self, tenure: Option<Arc<Tenure>>, record: &MemberRecord, report: Report, deadline: Moment) {
        let shared = &self.shared;
        let mut state = shared.state.lock();
        match tenure {
            Some(tenure) if state.membership.is_in(&tenure) => tenure.set_deadline(deadline),
            Some(_) => return,
            None => {
                state.membership.tenure = Some(Arc::new(Tenure::new(record.id, deadline)));
                shared.demand_pull(&mut state);
            }
        }
        let member = &mut state.membership;
        (member.stored, member.report, member.error) = (record.sequence, report, None);
        shared.republish(&mut state);
        shared.reported.notify_waiters();
    }

    fn end(&self, why: &str) {
        let mut state = self.shared.state.lock();
        if state.membership.has_holds() {
            tracing::warn!(node = self.shared.settings.name, "pins and claims are void, because {why}; joining again");
        }
        metrics::counter!("evenkeel_rejoins_total").increment(1);
        state.membership.end_tenure();
        self.shared.republish(&mut state);
    }
}

impl Shared {
    /// Waits until the store holds the report with this sequence, or a later one.
    pub(super) async fn report_stored(&self, sequence: i64) -> Result<()> {
        let stored = until(&self.reported, || {
            let state = self.state.lock();
            if state.membership.stored >= sequence { Some(Ok(())) } else { state.halted.clone().map(Err) }
        });
        self.env.within(REPORT_WAIT, stored).await.unwrap_or_else(|| {
            let error = self.state.lock().membership.error.clone();
            Err(error
                .unwrap_or_else(|| Error::unavailable("the store did not take this node's report in 5s; try again")))
        })
    }
}

/// Leaves, once reads have stopped. A member that still holds something stays until its lease ends.
pub(crate) async fn leave(shared: &Shared) {
    let has_let_go = || (!shared.state.lock().membership.has_holds()).then_some(());
    shared.env.within(LET_GO_WAIT, until(&shared.reported, has_let_go)).await;
    let (record, stored, must_stay) = {
        let mut state = shared.state.lock();
        if state.check_writable().is_err() {
            return;
        }
        let report = shared.compose_report(&mut state).encode();
        let member = &mut state.membership;
        let Some(tenure) = member.tenure.take() else { return };
        let record = MemberRecord { id: tenure.id, sequence: member.sent + 1, lease: shared.settings.lease, report };
        (record, member.stored, member.has_holds() || !member.intents.is_empty())
    };
    let store = &shared.own_store;
    let goodbye = async {
        // This also settles which sequence the store has, though a renewal was cut short.
        store.request(|| store.backend.renew(&record)).await?;
        let either = [(record.id, record.sequence), (record.id, stored)];
        if must_stay { Ok(()) } else { store.request(|| store.backend.remove(&either)).await }
    };
    if !matches!(shared.env.within(LEAVE_WAIT, goodbye).await, Some(Ok(()))) {
        tracing::debug!(node = shared.settings.name, "could not leave; the member will expire");
    }
}

/// Removes expired members when a pull shows some, so that their intents become touches with no settle running.
pub(crate) async fn reap(shared: Arc<Shared>) {
    let has_expired = || shared.state.lock().head.is_some_and(|head| head.has_expired_members);
    loop {
        until(&shared.published, || has_expired().then_some(())).await;
        // Every node sees them, and one is enough.
        shared.env.sleep(shared.env.jitter(shared.settings.poll / 2)).await;
        if let Err(error) = shared.own_store.live_members().await {
            tracing::debug!(%error, "could not remove expired members; trying again later");
        }
        shared.env.sleep(shared.settings.poll).await;
    }
}
