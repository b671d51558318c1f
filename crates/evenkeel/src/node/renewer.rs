//! The task that keeps a node a member, and leaving.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::membership::Next;
use crate::backend::Renewal;
use crate::model::{Detail, Error, Result};
use crate::runtime::until;

const LEAVE_WAIT: Duration = Duration::from_secs(1);
/// How long leaving waits for the tasks that were just stopped to drop their pins and claims.
const LET_GO_WAIT: Duration = Duration::from_millis(100);
const REPORT_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn run(shared: Arc<Shared>) {
    let env = &shared.env;
    loop {
        let (next, changes_at) = {
            let mut state = shared.state.lock();
            let ((present, changes_at), requested) = (state.report(&shared), state.core.report_request());
            (state.core.membership.next(&present, requested, env.now(), env.fraction()), changes_at)
        };
        if let Next::Wait { until, not_before } = next {
            if env.within(until.min(changes_at).since(env.now()), shared.report_wanted.notified()).await.is_some() {
                env.sleep_until(not_before).await;
            }
        } else if let Err(error) = renew(&shared).await {
            let wait = shared.state.lock().core.membership.failed(error, env.fraction());
            env.sleep(wait).await;
            shared.store_answers().await;
        }
    }
}

/// Renews the member, or joins as a new one.
pub(super) async fn renew(shared: &Shared) -> Result<()> {
    let (env, store) = (&shared.env, &shared.own_store);
    let attempt = {
        let mut state = shared.state.lock();
        state.core.halted.clone().map_or(Ok(()), Err)?;
        state.core.check_writable()?;
        let (report, _) = state.report(shared);
        state.core.membership.begin(report, env.now(), || env.new_id())
    };
    let renewal = match attempt.timeout {
        None => store.backend.join(&attempt.record).await.map(|()| Renewal::Renewed),
        Some(timeout) => (env.within(timeout, store.backend.renew(&attempt.record)).await)
            .unwrap_or_else(|| Err(Error::unavailable("the store was slow to renew this node's lease"))),
    };
    if renewal.as_ref().is_err_and(|error| *error.detail() == Detail::LeaseKept) {
        let core = &mut shared.state.lock().core;
        core.membership.kept(&attempt);
        shared.republish(core);
    }
    let (renewal, is_join) = (renewal.map_err(Error::harmless)?, attempt.timeout.is_none());
    let (lapse, claim_check) = {
        let core = &mut shared.state.lock().core;
        let lapse = core.membership.answered(attempt, renewal);
        if is_join {
            core.following.demand();
            shared.pull_wanted.notify_one();
        }
        shared.republish(core);
        (lapse, core.membership.claim_check())
    };
    if let Some((at, why)) = lapse {
        env.sleep_until(at).await;
        end_lease(shared, why);
    } else if let Some(has_lost_one) = claim_check
        && let Some(Ok(roster)) = env.within(shared.settings.lease / 3, store.roster()).await
        && has_lost_one(&roster)
    {
        end_lease(shared, "another member holds one of its claims, as after a failover");
    }
    Ok(())
}

fn end_lease(shared: &Shared, why: &str) {
    let mut state = shared.state.lock();
    if state.report(shared).0.has_holds() {
        tracing::warn!(node = shared.settings.name, "pins and claims are void, because {why}; joining again");
    }
    metrics::counter!("evenkeel_rejoins_total").increment(1);
    state.end_lease();
    shared.republish(&state.core);
}

/// Leaves, once reads have stopped. A member that still holds something stays until its lease ends.
pub(super) async fn leave(shared: &Shared) {
    let has_let_go = || (!shared.state.lock().report(shared).0.has_holds()).then_some(());
    shared.env.within(LET_GO_WAIT, until(&shared.changed, has_let_go)).await;
    let (report, farewell) = {
        let mut state = shared.state.lock();
        let (report, _) = state.report(shared);
        let farewell = state.core.check_writable().ok().and_then(|()| state.core.membership.leave(&report));
        (report, farewell)
    };
    let (Some((record, stored)), store) = (farewell, &shared.own_store) else { return };
    let goodbye = async {
        // This also settles which sequence the store has, though a renewal was cut short.
        store.request(|| store.backend.renew(&record)).await?;
        let either = [(record.id, record.sequence), (record.id, stored)];
        let must_stay = report.has_holds() || !report.intents.is_empty();
        if must_stay { Ok(()) } else { store.request(|| store.backend.remove(&either)).await }
    };
    if !matches!(shared.env.within(LEAVE_WAIT, goodbye).await, Some(Ok(()))) {
        tracing::debug!(node = shared.settings.name, "could not leave; the member will expire");
    }
}

impl Shared {
    /// Waits until the store holds the report with this sequence, or a later one.
    pub(crate) async fn report_stored(&self, sequence: i64) -> Result<()> {
        let stored = until(&self.changed, || {
            let core = &self.state.lock().core;
            if core.membership.has_stored(sequence) { Some(Ok(())) } else { core.halted.clone().map(Err) }
        });
        self.env.within(REPORT_WAIT, stored).await.unwrap_or_else(|| {
            let is_slow = || Error::unavailable("the store did not take this node's report in 5s; try again");
            Err(self.state.lock().core.membership.error().cloned().unwrap_or_else(is_slow))
        })
    }
}
