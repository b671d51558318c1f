//! Feeding each [`Queue`] the node's changes, and making the calls that it asks for.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;

use super::Reconciler;
use super::queue::{Call, Queue};
use super::worker::Stop;
use crate::model::{FailingKey, Report, quoted};
use crate::node::{Event, Feature, Garbage, Shared};
use crate::runtime::{Moment, user_code};

#[derive(Default)]
pub(super) struct Reconcilers {
    pub(super) queues: BTreeMap<u64, Queue>,
    added: u64,
    /// Wakes all its waiters when a reconciler has done what it can for now.
    pub(super) rested: Arc<Notify>,
}

impl Reconcilers {
    pub(super) fn add(&mut self, queue: Queue) -> u64 {
        self.added += 1;
        self.queues.insert(self.added, queue);
        self.added
    }

    fn queue(&mut self, id: u64) -> &mut Queue {
        self.queues.get_mut(&id).unwrap_or_else(|| unreachable!("a queue lasts as long as its driver"))
    }
}

impl Feature for Reconcilers {
    fn hear(&mut self, event: &Event, _: &mut Garbage) {
        match event {
            Event::Changed(changes, since) => self.queues.values_mut().for_each(|it| it.changed(changes, since + 1)),
            Event::Reloaded(mirror) => self.queues.values_mut().for_each(|queue| queue.reset(mirror)),
            Event::TouchesMissed | Event::Tick => {}
        }
    }

    fn report(&self, report: &mut Report) {
        // Once they have stopped, no settle should wait for them.
        self.queues.values().filter(|_| !report.is_stopped).for_each(|queue| queue.report(&mut report.work));
    }

    fn failing(&self, now: Moment) -> Vec<FailingKey> {
        self.queues.values().flat_map(|queue| queue.failing_keys(now)).collect()
    }
}

/// One reconciler, shared by the task that picks its calls and the tasks that make them.
pub(super) struct Driver<R> {
    pub(super) shared: Arc<Shared>,
    pub(super) id: u64,
    pub(super) reconciler: R,
    /// Last, so that a stop returns only once the reconciler has been dropped.
    pub(super) stop: Stop,
}

impl<R: Reconciler> Driver<R> {
    pub(super) async fn run(self: Arc<Self>) {
        self.stop.or(self.pick_calls()).await;
    }

    async fn pick_calls(self: &Arc<Self>) {
        let shared = &self.shared;
        let (work_wanted, rested) =
            shared.with(|all: &mut Reconcilers, _| (all.queue(self.id).work_wanted.clone(), all.rested.clone()));
        loop {
            let next = shared.with(|all: &mut Reconcilers, node| {
                node.moved_on();
                all.queue(self.id).next(&shared.view().load().mirror, shared.env().now())
            });
            match next {
                Ok((key, call)) => {
                    let driver = self.clone();
                    shared.supervise("reconciler", async move { driver.stop.or(driver.make(key, call)).await });
                }
                Err(idle_until) => {
                    rested.notify_waiters();
                    shared.env().within(idle_until.since(shared.env().now()), work_wanted.notified()).await;
                }
            }
        }
    }

    async fn make(&self, key: String, call: Call) {
        let Self { shared, id, reconciler, .. } = self;
        let (env, timeout) = (shared.env(), shared.with(|all: &mut Reconcilers, _| all.queue(*id).options.timeout));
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
            let queue = all.queue(*id);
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
}

impl<R> Drop for Driver<R> {
    fn drop(&mut self) {
        // The queue is handed out, to be dropped after the lock: it holds the user's errors.
        let _queue = self.shared.with(|all: &mut Reconcilers, node| {
            // On a node that has stopped, unfinished work must not come to look finished.
            node.check_running().ok()?;
            node.report_now();
            all.rested.notify_waiters();
            all.queues.remove(&self.id)
        });
    }
}
