//! Stopping background work before its node stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;

use crate::runtime::until;

/// A running [`Reconciler`](crate::Reconciler), or a runner of [staged changes](crate::Node::start_staged).
///
/// If this is dropped, the work goes on until the node stops.
#[derive(derive_more::Debug)]
#[debug("Worker {{ .. }}")]
pub struct Worker(Arc<Flags>);

impl Worker {
    /// Cancels the calls that are running, and returns once they have ended and no more can begin.
    ///
    /// What a reconciler made is not removed, and settles no longer wait for it. Another node takes over a runner's
    /// staged changes.
    pub async fn stop(self) {
        self.0.is_asked_to_stop.raise();
        self.0.has_stopped.raised().await;
    }

    pub(crate) fn new() -> (Self, Stop) {
        let flags = Arc::<Flags>::default();
        (Self(flags.clone()), Stop(flags))
    }
}

/// The work's end of a [`Worker`], which has stopped once this is dropped.
pub(crate) struct Stop(Arc<Flags>);

impl Stop {
    /// Runs `work` to its end, or drops it at the stop.
    pub(crate) async fn or(&self, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            () = self.0.is_asked_to_stop.raised() => {}
            () = work => {}
        }
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.has_stopped.raise();
    }
}

#[derive(Default)]
struct Flags {
    is_asked_to_stop: Flag,
    has_stopped: Flag,
}

#[derive(Default)]
struct Flag {
    is_raised: AtomicBool,
    changed: Notify,
}

impl Flag {
    fn raise(&self) {
        self.is_raised.store(true, SeqCst);
        self.changed.notify_waiters();
    }

    async fn raised(&self) {
        until(&self.changed, || self.is_raised.load(SeqCst).then_some(())).await;
    }
}
