//! Feeding each [`Queue`] the node's changes, and making the calls that it asks for.

use std::sync::Arc;

use tokio::sync::Notify;

use super::Reconciler;
use super::queue::{Call, Queue};
use crate::model::{FailingKey, Report, quoted};
use crate::node::{Event, Feature, Garbage, Shared};
use crate::runtime::{Moment, user_code};

#[derive(Default)]
pub(super) struct Reconcilers {
    pub(super) queues: Vec<Queue>,
    /// Wakes all its waiters when a reconciler has done what it can for now.
    pub(super) rested: Arc<Notify>,
}

impl Feature for Reconcilers {
    fn hear(&mut self, event: &Event, _: &mut Garbage) {
        match event {
            Event::Changed(changes, since) => self.queues.iter_mut().for_each(|it| it.changed(changes, since + 1)),
            Event::Reloaded(mirror) => self.queues.iter_mut().for_each(|queue| queue.reset(mirror)),
            Event::Tick => {}
        }
    }

    fn report(&self, report: &mut Report) {
        // Once they have stopped, no settle should wait for them.
        self.queues.iter().filter(|_| !report.is_stopped).for_each(|queue| queue.report(&mut report.work));
    }

    fn failing(&self, now: Moment) -> Vec<FailingKey> {
        self.queues.iter().flat_map(|queue| queue.failing_keys(now)).collect()
    }
}

pub(super) async fn run<R: Reconciler>(shared: Arc<Shared>, index: usize, reconciler: Arc<R>) {
    let (work_wanted, rested) =
        shared.with(|all: &mut Reconcilers, _| (all.queues[index].work_wanted.clone(), all.rested.clone()));
    loop {
        let next = shared.with(|all: &mut Reconcilers, node| {
            node.moved_on();
            all.queues[index].next(&shared.view().load().mirror, shared.env().now())
        });
        match next {
            Ok((key, call)) => {
                shared.supervise("reconciler", make(shared.clone(), index, reconciler.clone(), key, call))
            }
            Err(idle_until) => {
                rested.notify_waiters();
                shared.env().within(idle_until.since(shared.env().now()), work_wanted.notified()).await;
            }
        }
    }
}

async fn make<R: Reconciler>(shared: Arc<Shared>, index: usize, reconciler: Arc<R>, key: String, call: Call) {
    let (env, timeout) = (shared.env(), shared.with(|all: &mut Reconcilers, _| all.queues[index].options.timeout));
    let work = async {
        match &call {
            Call::Apply(entry) => reconciler.apply(&key, entry).await.map(|()| true),
            Call::Remove => reconciler.remove(&key).await.map(|()| true),
            Call::Check => Ok(reconciler.is_in_place(&key).await),
        }
    };
    let result = user_code::run(env, timeout, || "the reconciler".to_owned(), work).await;

    // The user's last error is handed out, to be dropped after the lock: its destructor may call the node.
    let last_error = shared.with(|all: &mut Reconcilers, _| {
        let queue = &mut all.queues[index];
        let last_error = queue.last_error(&key).cloned();
        queue.work_wanted.notify_one();
        match (&call, &result) {
            // Applying again is harmless, so a check that fails counts as a loss.
            (Call::Check, result) => queue.checked(&key, matches!(result, Ok(true))),
            (Call::Apply(entry), Ok(_)) => queue.applied(&key, entry),
            (Call::Remove, Ok(_)) => queue.removed(&key),
            (_, Err(error)) => queue.failed(&key, error.clone(), env.now(), env.fraction()),
        }
        last_error
    });
    if let (Call::Apply(_) | Call::Remove, Err(error)) = (call, result) {
        metrics::counter!("evenkeel_reconciler_failures_total").increment(1);
        if last_error.is_none() {
            tracing::warn!(key = %quoted(&key), %error, "a key cannot be reconciled; retrying until it can");
        }
    }
}
