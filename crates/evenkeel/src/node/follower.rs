//! The task that pulls. Nothing else advances a node's version or its freshness.

use std::sync::Arc;
use std::time::Duration;

use super::log::ChangeLog;
use super::mirror::{Loading, Mirror};
use super::schedule::Reason;
use super::snapshot::View;
use super::state::{Shared, State, Waiter};
use crate::backend::{Head, PATIENCE, Pull, Pulled, Standing};
use crate::backoff::Backoff;
use crate::change::{Change, sort_as_applied};
use crate::env::Moment;
use crate::error::{Detail, Error, Result};
use crate::key::KeyRange;
use crate::version::Id;

/// The most versions that one pull asks about. Readers past it wait for the next.
const VERSIONS_PER_PULL: usize = 100;
/// A restore is noticed by every node at once, and they should not all reload at once.
const RESYNC_SPREAD: Duration = Duration::from_millis(500);
const LONGEST_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Follower {
    shared: Arc<Shared>,
    backoff: Backoff,
    /// Grows while pulls time out, or one that is merely large would never finish.
    patience: Duration,
}

impl Follower {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let cap = shared.settings.poll.min(Duration::from_secs(1));
        Self { shared, backoff: Backoff::new(Duration::from_millis(100), cap), patience: PATIENCE }
    }

    pub(super) async fn run(mut self) {
        loop {
            self.wait_until_due().await;
            // The status shows the error, and the schedule holds the retry.
            let _ = self.step().await;
            self.shared.view.free_retired();
        }
    }

    async fn wait_until_due(&self) {
        let shared = &self.shared;
        loop {
            let wait = shared.state.lock().schedule.due().since(shared.env.now());
            if wait.is_zero() || shared.env.within(wait, shared.pull_wanted.notified()).await.is_none() {
                return;
            }
        }
    }

    /// One pull, and a reload if the store no longer knows where the node is.
    pub(super) async fn step(&mut self) -> Result<()> {
        let mut round = Round::begin(&self.shared, self.patience);
        let result = round.run().await;
        match &result {
            Ok(()) => {
                self.backoff.reset();
                self.patience = PATIENCE;
            }
            Err(error) => {
                if *error.detail() == Detail::Overdue {
                    self.patience = LONGEST_PATIENCE.min(self.patience * 2);
                }
                round.fail(error, self.backoff.next(&self.shared.env));
            }
        }
        result
    }
}

struct Round<'a> {
    shared: &'a Arc<Shared>,
    /// Read after the waiters were taken and before anything is sent.
    sent_at: Moment,
    reason: Reason,
    /// The member that the node was by then.
    member: Option<Id>,
    waiters: Vec<Waiter>,
    pull: Pull,
}

impl<'a> Round<'a> {
    fn begin(shared: &'a Arc<Shared>, patience: Duration) -> Self {
        let mut state = shared.state.lock();
        let (mut waiters, mut verify) = (Vec::new(), Vec::new());
        while verify.len() < VERSIONS_PER_PULL
            && let Some(waiter) = state.waiters.pop_front()
        {
            verify.extend(waiter.version.filter(|version| !verify.contains(version)));
            waiters.push(waiter);
        }
        let sent_at = shared.env.now();
        let reason = state.schedule.begin(sent_at);
        if !state.waiters.is_empty() {
            state.schedule.demand();
        }
        let since = state.head.map(|head| head.version);
        Self {
            shared,
            sent_at,
            reason,
            member: state.membership.tenure.as_ref().map(|tenure| tenure.id),
            waiters,
            pull: Pull { since, mirror: shared.settings.mirror.clone(), verify, patience },
        }
    }

    async fn run(&mut self) -> Result<()> {
        let pulled = self.shared.own_store.latest_pull(&self.pull).await?;
        match self.pull.since.map(|since| pulled.standing(since)) {
            Some(Standing::Known) => self.advance(pulled),
            None => self.reload(&pulled).await?,
            Some(_) => {
                self.shared.env.sleep(self.shared.env.jitter(RESYNC_SPREAD.min(self.shared.settings.poll / 2))).await;
                self.reload(&pulled).await?;
            }
        }
        Ok(())
    }

    fn advance(&mut self, mut pulled: Pulled) {
        let shared = self.shared;
        let old = shared.view.load_full();
        let mut mirror = old.mirror.clone();
        let fetched = pulled.entries.len();
        mirror.apply(&pulled.changes, std::mem::take(&mut pulled.entries));
        sort_as_applied(&mut pulled.changes);
        let changes: Arc<[Change]> = std::mem::take(&mut pulled.changes).into();

        let _garbage;
        let mut state = shared.state.lock();
        if !changes.is_empty() {
            _garbage = state.tell_observers(|cache| cache.changed(&changes));
            state.reconcilers.iter_mut().for_each(|queue| queue.changed(&changes, old.version.revision + 1));
            state.log.extend(&changes);
            if self.reason == Reason::Poll {
                shared.probe_wanted.notify_one();
            }
        }
        self.finish(&mut state, pulled.head, mirror, fetched);
        for Waiter { version, reply } in self.waiters.drain(..) {
            let standing = version.map_or(Standing::Known, |version| pulled.standing(version));
            if let (Some(version), Standing::Known) = (version, standing) {
                state.remember(version);
            }
            let _ = reply.send(Ok(standing));
        }
        let audit = shared.audit_for(&state, &changes);
        drop(state);
        audit.into_iter().for_each(|audit| shared.supervise("audit", audit));
    }

    /// Loads everything aside, while the old view goes on serving.
    async fn reload(&mut self, pulled: &Pulled) -> Result<()> {
        let shared = self.shared;
        let old = shared.view.load_full();
        let mut loading = Loading::default();
        let ranges = shared.settings.mirror.iter().map(|prefix| KeyRange::under(prefix)).collect();
        let load = shared.own_store.scan_all(ranges, |batch| {
            for entry in batch {
                // An unchanged entry keeps its decoded value.
                let kept = self
                    .pull
                    .since
                    .and_then(|_| old.mirror.get(entry.key()))
                    .filter(|kept| kept.version() == entry.version());
                loading.add(kept.cloned().unwrap_or(entry));
            }
            true
        });
        let (head, mirror) = (load.await?, loading.finish());

        let mut state = shared.state.lock();
        let garbage = state.tell_observers(|cache| cache.reset());
        state.reconcilers.iter_mut().for_each(|queue| queue.reset(&mirror));
        state.log = ChangeLog::starting_at(head.version.revision);
        state.remembered.clear();
        if state.membership.has_holds() {
            state.membership.end_tenure();
        }
        shared.request_report(&mut state);
        if let Some(since) = self.pull.since {
            self.count_resync(&mut state, pulled.standing(since));
        }
        let fetched = mirror.len();
        self.finish(&mut state, head, mirror, fetched);
        for waiter in self.waiters.drain(..) {
            match waiter.version.map(|version| pulled.standing(version)) {
                // The store may have gone back again between the pull and the load, so ask once more.
                Some(Standing::Known) => {
                    state.waiters.push_back(waiter);
                    state.schedule.demand();
                }
                standing => drop(waiter.reply.send(Ok(standing.unwrap_or(Standing::Known)))),
            }
        }
        drop((state, garbage));
        Ok(())
    }

    fn finish(&self, state: &mut State, head: Head, mirror: Mirror, fetched: usize) {
        let (shared, settings) = (self.shared, &self.shared.settings);
        if state.pull_error.take().is_some() {
            tracing::info!(node = settings.name, "the store answers again");
        }
        let poll = if state.hints_work() { settings.poll } else { settings.poll_without_hints };
        // The jitter only shortens the wait, so that the poll interval is a bound.
        state.schedule.succeeded(head.version.revision, shared.env.now() + (poll - shared.env.jitter(poll / 10)));
        state.head = Some(head);
        state.membership.pulled_as = self.member;
        shared.review_report(state);
        state.remember(head.version);
        state.counts.pulls += 1;
        state.counts.values_fetched += fetched as u64;
        metrics::counter!("evenkeel_pulls_total", "result" => "ok").increment(1);
        let namespace = shared.store.namespace().to_owned();
        metrics::gauge!("evenkeel_revision", "namespace" => namespace).set(head.version.revision as f64);
        metrics::counter!("evenkeel_values_fetched_total").increment(fetched as u64);
        let (version, prefixes) = (head.version, settings.mirror.clone());
        shared.publish(state, View { version, mirror, prefixes, pulled_at: self.sent_at, fresh_until: Moment::PAST });
    }

    fn count_resync(&self, state: &mut State, standing: Standing) {
        let (cause, words) = match standing {
            Standing::Pruned => ("pruned", "the history that this node needed had been pruned"),
            _ => ("diverged", "the store has gone back, as after a restore or a failover"),
        };
        tracing::warn!(node = self.shared.settings.name, "reloaded everything: {words}");
        metrics::counter!("evenkeel_resyncs_total", "cause" => cause).increment(1);
        state.counts.resyncs += 1;
    }

    fn fail(self, error: &Error, retry_in: Duration) {
        let shared = self.shared;
        let mut state = shared.state.lock();
        // One line for an outage, and another only if it turns out to need an operator.
        if state.head.is_some() && state.pull_error.as_ref().is_none_or(|before| before.kind() != error.kind()) {
            tracing::warn!(node = shared.settings.name, %error, "cannot pull; keeping the last state and retrying");
        }
        state.pull_error = Some(error.clone());
        state.schedule.failed(shared.env.now() + retry_in);
        metrics::counter!("evenkeel_pulls_total", "result" => "failed").increment(1);
        // Whatever broke this connection may have broken the subscription's, which would not say so.
        shared.probe_wanted.notify_one();
        shared.published.notify_waiters();
        self.waiters.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
    }
}
