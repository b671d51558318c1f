//! What a node's handle and its tasks share, and the one place where a new view is published.

use std::any::Any;
use std::collections::VecDeque;
use std::future::Future;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;

use super::builder::Settings;
use super::log::ChangeLog;
use super::mirror::Mirror;
use super::published::Published;
use super::schedule::Schedule;
use super::snapshot::View;
use super::status::Counts;
use crate::backend::{Head, Standing};
use crate::change::Change;
use crate::env::{Env, Moment, until};
use crate::error::{Error, ErrorKind, Result};
use crate::members::Membership;
use crate::reconcile::Queue;
use crate::store::Store;
use crate::version::Version;

pub(crate) struct Shared {
    pub(crate) view: Published,
    /// The view's deadline again, for readers that need no view. It is stored after the view.
    pub(crate) fresh_until: AtomicU64,
    pub(crate) env: Env,
    pub(crate) settings: Settings,
    /// For users' requests.
    pub(crate) store: Store,
    /// For the node's own.
    pub(crate) own_store: Store,
    pub(crate) state: Mutex<State>,
    /// Wakes all its waiters after each publication.
    pub(crate) published: Notify,
    /// Wakes all its waiters after each attempt to report.
    pub(crate) reported: Notify,
    /// Wakes all its waiters when a reconciler has done what it can for now.
    pub(crate) reconciled: Notify,
    pub(crate) report_wanted: Notify,
    pub(crate) pull_wanted: Notify,
    pub(crate) probe_wanted: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) schedule: Schedule,
    /// Readers that need a pull sent after they arrived.
    pub(crate) waiters: VecDeque<Waiter>,
    /// Versions known to be in the view's history, the newest last.
    pub(crate) remembered: VecDeque<Version>,
    /// A commit of ours was acknowledged at this moment, and no pull has shown it yet.
    pub(crate) unseen_commit: Option<Moment>,
    /// From the last pull. `None` before the first.
    pub(crate) head: Option<Head>,
    pub(crate) pull_error: Option<Error>,
    /// `None` until the first subscription has worked or failed.
    pub(crate) subscription: Option<Result<()>>,
    /// Why the node has stopped for good.
    pub(crate) halted: Option<Error>,
    pub(crate) membership: Membership,
    pub(crate) log: ChangeLog,
    pub(crate) observers: Vec<Weak<dyn Observer>>,
    pub(crate) reconcilers: Vec<Queue>,
    pub(crate) counts: Counts,
    pub(crate) tasks: Vec<AbortHandle>,
}

/// A cache, as the follower sees it. It is told of changes under the state's lock, before the view is swapped.
pub(crate) trait Observer: Send + Sync {
    fn changed(&self, changes: &Arc<[Change]>) -> Garbage;
    /// Anything may have changed.
    fn reset(&self) -> Garbage;
    fn export_metrics(&self);
}

/// Users' values, to be dropped once the lock is free: their destructors may call the node.
pub(crate) type Garbage = Box<dyn Any + Send>;

pub(crate) struct Waiter {
    pub(crate) version: Option<Version>,
    pub(crate) reply: oneshot::Sender<Result<Standing>>,
}

impl State {
    const REMEMBERED: usize = 256;

    pub(crate) fn remember(&mut self, version: Version) {
        if !self.remembers(version) {
            if self.remembered.len() == Self::REMEMBERED {
                self.remembered.pop_front();
            }
            self.remembered.push_back(version);
        }
    }

    pub(crate) fn remembers(&self, version: Version) -> bool {
        self.remembered.iter().rev().any(|remembered| *remembered == version)
    }

    /// Why the node is not following the store, if it is not.
    pub(crate) fn error(&self) -> Option<&Error> {
        self.halted.as_ref().or(self.pull_error.as_ref()).or(self.membership.error.as_ref())
    }

    /// A namespace that is gone, or has a newer format, is not written to.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.pull_error.clone().filter(|error| error.kind() == ErrorKind::Incompatible).map_or(Ok(()), Err)
    }

    pub(crate) fn tell_observers(&mut self, tell: impl Fn(&dyn Observer) -> Garbage) -> Garbage {
        self.observers.retain(|observer| observer.strong_count() > 0);
        let observers = self.observers.iter().filter_map(Weak::upgrade);
        Box::new(observers.map(|observer| (tell(&*observer), observer)).collect::<Vec<_>>())
    }

    pub(crate) fn hints_work(&self) -> bool {
        matches!(self.subscription, Some(Ok(())))
    }
}

impl Shared {
    pub(crate) fn new(store: Store, settings: Settings) -> Self {
        let empty = View {
            version: Version { namespace: store.backend.namespace(), revision: 0, commit: 0 },
            mirror: Mirror::default(),
            prefixes: settings.mirror.clone(),
            pulled_at: Moment::PAST,
            fresh_until: Moment::PAST,
        };
        Self {
            view: Published::new(empty),
            fresh_until: AtomicU64::new(0),
            env: store.env.clone(),
            settings,
            own_store: store.with_priority(),
            store,
            state: Mutex::default(),
            published: Notify::new(),
            reported: Notify::new(),
            reconciled: Notify::new(),
            report_wanted: Notify::new(),
            pull_wanted: Notify::new(),
            probe_wanted: Notify::new(),
        }
    }

    /// Swaps in a view, with the deadline that the state allows. Taking `state` proves that the lock is held.
    pub(crate) fn publish(&self, state: &mut State, mut view: View) {
        state.unseen_commit.take_if(|acknowledged| *acknowledged < view.pulled_at);
        let may_serve = state.head.is_some() && state.halted.is_none() && state.unseen_commit.is_none();
        let member_until = state.membership.serves_until().max(state.membership.inherited);
        let leased_until = member_until.min(view.pulled_at + self.settings.usable_lease());
        let fresh_until = if may_serve { leased_until } else { Moment::PAST };
        view.fresh_until = fresh_until;
        self.view.store(view);
        self.fresh_until.store(fresh_until.0, Ordering::Release);
        self.published.notify_waiters();
    }

    /// Publishes the same data again, after a change to the state that bears on its deadline.
    pub(crate) fn republish(&self, state: &mut State) {
        self.publish(state, View::clone(&self.view.load()));
    }

    /// Waits while pulls are failing. Only the follower then knocks at the store: if every task of every node did,
    /// their handshakes could keep a busy store from finishing any in time.
    pub(crate) async fn store_answers(&self) {
        until(&self.published, || self.state.lock().pull_error.is_none().then_some(())).await;
    }

    pub(crate) fn demand_pull(&self, state: &mut State) {
        state.schedule.demand();
        self.pull_wanted.notify_one();
    }

    /// Runs a task until the node halts. If it panics, the node halts and says why.
    pub(crate) fn supervise(self: &Arc<Self>, name: &'static str, task: impl Future<Output = ()> + Send + 'static) {
        let shared = self.clone();
        let handle = self.env.spawn(async move {
            if AssertUnwindSafe(task).catch_unwind().await.is_err() {
                tracing::error!(task = name, "a background task panicked, so the node has stopped");
                shared.halt(format!("the node's {name} task panicked; start a new node, and report this as a bug"));
            }
        });
        let mut state = self.state.lock();
        state.tasks.retain(|task| !task.is_finished());
        if state.halted.is_some() { handle.abort() } else { state.tasks.push(handle.abort_handle()) }
    }

    /// Stops reads, and then the tasks.
    pub(crate) fn halt(&self, why: String) {
        let tasks = {
            let mut state = self.state.lock();
            state.halted.get_or_insert_with(|| Error::new(ErrorKind::Stale, why));
            state.waiters.clear();
            self.republish(&mut state);
            std::mem::take(&mut state.tasks)
        };
        self.reported.notify_waiters();
        self.reconciled.notify_waiters();
        tasks.iter().for_each(AbortHandle::abort);
    }
}
