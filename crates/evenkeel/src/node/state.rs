//! What a node's handles and tasks share, and the order that the guarantees need.
//!
//! There is one lock. Under it, [`Shared::apply`] invalidates, then swaps, then answers readers. Features take pins
//! under it, through [`Shared::with`], and [`State::report`] reads them under it, together with the version. So a
//! report never says that a version is gone while a value or a pin from it is left.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::task::AbortHandle;

use super::following::{Fetched, Following, Round, Step};
use super::log::ChangeLog;
use super::membership::Membership;
use super::{Event, Feature, Garbage, HintState, Locked, Settings, Status};
use crate::backend::Head;
use crate::mirror::{Mirror, Published, View};
use crate::model::{Declaration, Error, ErrorKind, Id, Report, Result, Revision, Tracked, Version};
use crate::runtime::{Env, Moment, until};
use crate::store::Store;

/// A node, less the promise to keep it running. Its `pub(crate)` methods are all that a feature can use.
pub(crate) struct Shared {
    pub(super) view: Published,
    /// The view's deadline again, for readers that need no view. It is stored after the view.
    pub(super) fresh_until: AtomicU64,
    pub(super) env: Env,
    pub(super) settings: Arc<Settings>,
    /// For users' requests.
    pub(super) store: Store,
    /// For the node's own.
    pub(super) own_store: Store,
    pub(super) state: Mutex<State>,
    /// As they were when last read.
    pub(super) declarations: ArcSwap<Vec<Declaration>>,
    /// Wakes all its waiters after each swap and each failed pull.
    pub(super) changed: Notify,
    pub(super) pull_wanted: Notify,
    pub(super) report_wanted: Notify,
    pub(super) probe_wanted: Notify,
}

pub(super) struct State {
    pub(super) core: Core,
    features: Vec<Box<dyn Feature>>,
    tasks: Vec<AbortHandle>,
}

pub(super) struct Core {
    pub(super) following: Following,
    pub(super) membership: Membership,
    pub(super) log: ChangeLog,
    /// Why the node has stopped for good.
    pub(super) halted: Option<Error>,
}

impl Shared {
    pub(super) fn new(store: Store, settings: Arc<Settings>) -> Self {
        let empty = View {
            version: Version { namespace: store.backend.namespace(), revision: 0, commit: 0 },
            mirror: Mirror::default(),
            prefixes: settings.mirror.clone(),
            pulled_at: Moment::PAST,
            fresh_until: Moment::PAST,
        };
        let (following, membership) = (Following::new(settings.clone()), Membership::new(settings.clone()));
        let core = Core { following, membership, log: ChangeLog::default(), halted: None };
        Self {
            view: Published::new(empty),
            fresh_until: AtomicU64::new(0),
            env: store.env.clone(),
            settings,
            own_store: store.with_priority(),
            store,
            state: Mutex::new(State { core, features: Vec::new(), tasks: Vec::new() }),
            declarations: ArcSwap::default(),
            changed: Notify::new(),
            pull_wanted: Notify::new(),
            report_wanted: Notify::new(),
            probe_wanted: Notify::new(),
        }
    }

    /// Lends a feature its state, under the node's lock.
    pub(crate) fn with<F: Feature + Default, T>(&self, work: impl FnOnce(&mut F, &mut Locked) -> T) -> T {
        let State { core, features, .. } = &mut *self.state.lock();
        loop {
            match features.iter_mut().find_map(|feature| (&mut **feature as &mut dyn Any).downcast_mut()) {
                Some(feature) => return work(feature, &mut Locked { shared: self, core }),
                None => features.push(Box::new(F::default())),
            }
        }
    }

    #[inline]
    pub(crate) fn env(&self) -> &Env {
        &self.env
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn view(&self) -> &Published {
        &self.view
    }

    /// Whether the cluster checks this declaration, as far as the node has heard.
    pub(crate) fn is_declared(&self, declaration: &Declaration) -> bool {
        self.declarations.load().iter().any(|declared| declared.id() == declaration.id())
    }

    /// Ends at the next swap, failed pull, change of lease, or halt.
    pub(crate) fn next_change(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        self.state.lock().core.halted.clone().map_or(Ok(()), Err)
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
        if state.core.halted.is_some() { handle.abort() } else { state.tasks.push(handle.abort_handle()) }
    }

    /// Makes a pull's result the node's view. `member` is who the node was when it sent that pull.
    pub(super) fn apply(&self, round: Round, member: Option<Id>, fetched: &Fetched, mirror: Mirror) {
        // Declared first, so that it is dropped after the lock.
        let mut garbage = Garbage::new();
        let state = &mut *self.state.lock();
        let (version, changes) = (fetched.head.version, &fetched.pulled.changes);

        if fetched.step != Step::Advance {
            state.tell(&Event::Reloaded(&mirror), &mut garbage);
            state.core.log = ChangeLog::starting_at(version.revision);
            if state.report(self).0.has_holds() {
                state.end_lease();
            }
            state.core.membership.want_report();
        } else if !changes.is_empty() {
            state.tell(&Event::Changed(changes, self.view.load().version.revision), &mut garbage);
            state.core.log.extend(changes);
        }
        if fetched.inbox_error.is_some() {
            state.tell(&Event::TouchesMissed, &mut garbage);
        }

        let core = &mut state.core;
        let answers = core.following.succeeded(round, fetched, self.env.now(), self.env.fraction());
        core.membership.pulled_as(member);
        self.swap(core, version, mirror);

        answers.into_iter().for_each(|(reply, answer)| drop(reply.send(answer)));
        Locked { shared: self, core }.moved_on();
    }

    /// Swaps in the same data again, after an event that bears on its deadline.
    pub(super) fn republish(&self, core: &Core) {
        let view = self.view.load();
        self.swap(core, view.version, view.mirror.clone());
    }

    /// Taking `core` proves that the lock is held.
    fn swap(&self, core: &Core, version: Version, mirror: Mirror) {
        let leased_until = core.following.fresh_until().min(core.membership.fresh_until());
        let fresh_until = if core.halted.is_some() { Moment::PAST } else { leased_until };
        let (prefixes, pulled_at) = (self.settings.mirror.clone(), core.following.pulled_at());
        self.view.store(View { version, mirror, prefixes, pulled_at, fresh_until });
        self.fresh_until.store(fresh_until.0, Ordering::Release);
        self.changed.notify_waiters();
    }

    /// Stops reads, and then the tasks.
    pub(super) fn halt(&self, why: String) {
        let tasks = {
            let State { core, tasks, .. } = &mut *self.state.lock();
            core.halted.get_or_insert_with(|| Error::new(ErrorKind::Stale, why));
            core.following.stop();
            self.republish(core);
            std::mem::take(tasks)
        };
        tasks.iter().for_each(AbortHandle::abort);
    }

    pub(super) fn head(&self) -> Option<Head> {
        self.state.lock().core.following.head()
    }

    /// Waits while pulls are failing. Only the puller then knocks at the store: if every task of every node did,
    /// their handshakes could keep a busy store from finishing any in time.
    pub(super) async fn store_answers(&self) {
        until(&self.changed, || self.state.lock().core.following.error().is_none().then_some(())).await;
    }

    pub(super) fn tick(&self) {
        let mut garbage = Garbage::new();
        self.state.lock().tell(&Event::Tick, &mut garbage);
    }

    pub(super) fn status(&self) -> Status {
        let (State { core, features, .. }, now) = (&*self.state.lock(), self.env.now());
        let (view, counts) = (self.view.load(), core.following.counts());
        Status {
            name: self.settings.name.clone(),
            version: view.version,
            is_fresh: self.is_fresh(),
            age: now.since(core.following.pulled_at()),
            lease: self.settings.lease,
            error: core.error().cloned(),
            failing: features.iter().flat_map(|feature| feature.failing(now)).collect(),
            hints: if core.halted.is_some() { HintState::Off } else { core.following.hints().clone() },
            tracked: self.declarations.load().iter().map(Tracked::from).collect(),
            entries: view.mirror.len(),
            pulls: counts.pulls,
            values_fetched: counts.values_fetched,
            resyncs: counts.resyncs,
            hints_heard: counts.hints_heard,
        }
    }
}

impl State {
    /// What the member would say of itself now, and when that will change with no event.
    pub(super) fn report(&mut self, shared: &Shared) -> (Report, Moment) {
        let mut report = Report {
            name: shared.settings.name.clone(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            lease_ms: shared.settings.lease.as_millis() as u64,
            version: self.core.following.head().map(|head| head.version),
            is_stopped: self.core.halted.is_some(),
            ..Report::default()
        };
        let changes_at = self.features.iter_mut().map(|feature| feature.expire(shared.env.now())).min();
        self.features.iter().for_each(|feature| feature.report(&mut report));
        report.fold_pins();
        (report, changes_at.unwrap_or(Moment::NEVER))
    }

    pub(super) fn end_lease(&mut self) {
        self.core.membership.end();
        self.features.iter_mut().for_each(|feature| feature.void());
    }

    fn tell(&mut self, event: &Event, garbage: &mut Garbage) {
        self.features.iter_mut().for_each(|feature| feature.hear(event, garbage));
    }
}

impl Core {
    /// Why the node is not following the store, if it is not.
    pub(super) fn error(&self) -> Option<&Error> {
        let inbox = self.following.touches_lapse().map(|(_, error)| error);
        self.halted.as_ref().or(self.following.error()).or(self.membership.error()).or(inbox)
    }

    /// A namespace that is gone, or has a newer format, is not written to.
    pub(super) fn check_writable(&self) -> Result<()> {
        self.following.error().filter(|error| error.kind() == ErrorKind::Incompatible).cloned().map_or(Ok(()), Err)
    }

    /// The revision up to which settles have asked for reports.
    pub(super) fn report_request(&self) -> Revision {
        self.following.head().map_or(0, |head| head.report_request)
    }
}
