//! Keeping something local in step with the entries under a prefix.

mod driver;
mod queue;
mod worker;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select;

use self::driver::{Driver, Reconcilers};
use self::queue::Queue;
pub use self::worker::Worker;
use crate::mirror::check_mirrored;
use crate::model::{BoxError, Entry, Error, Result};
use crate::node::Node;

/// Keeps something local, such as an open graph or a connection pool, in step with each entry under a prefix.
///
/// Calls for one key never overlap, and always get its newest entry, so versions may be skipped. A call that fails,
/// panics or takes too long is tried again with backoff, for ever, and delays no other key. Each must be safe to repeat.
///
/// ```
/// use std::collections::HashSet;
/// use std::sync::{Arc, Mutex};
/// use evenkeel::{BoxError, Commit, Entry, Node, Reconciler, Store};
///
/// #[derive(Default)]
/// struct OpenGraphs(Mutex<HashSet<String>>);
///
/// impl Reconciler for OpenGraphs {
///     async fn apply(&self, key: &str, _config: &Entry) -> Result<(), BoxError> {
///         self.0.lock().unwrap().insert(key.to_owned());
///         Ok(())
///     }
///
///     async fn remove(&self, key: &str) -> Result<(), BoxError> {
///         self.0.lock().unwrap().remove(key);
///         Ok(())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).start().await?;
/// let graphs = Arc::new(OpenGraphs::default());
/// node.reconcile("graph-configs/", graphs.clone())?;
///
/// node.commit(Commit::new().put("graph-configs/g1", "{}")).await?;
/// node.reconciled().await?;
/// assert!(graphs.0.lock().unwrap().contains("graph-configs/g1"));
/// # Ok(()) }
/// ```
pub trait Reconciler: Send + Sync + 'static {
    /// Makes the local thing match `entry`, whether or not it exists yet.
    fn apply(&self, key: &str, entry: &Entry) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Removes the local thing, of which a failed `apply` may have left a part or nothing.
    ///
    /// A key that was deleted and created again gets `remove`, and then `apply`.
    fn remove(&self, key: &str) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Whether what `apply` made is still there. A slow sweep asks, and applies again what is not.
    fn is_in_place(&self, key: &str) -> impl Future<Output = bool> + Send {
        let _ = key;
        async { true }
    }
}

impl<R: Reconciler> Reconciler for Arc<R> {
    fn apply(&self, key: &str, entry: &Entry) -> impl Future<Output = Result<(), BoxError>> + Send {
        R::apply(self, key, entry)
    }

    fn remove(&self, key: &str) -> impl Future<Output = Result<(), BoxError>> + Send {
        R::remove(self, key)
    }

    fn is_in_place(&self, key: &str) -> impl Future<Output = bool> + Send {
        R::is_in_place(self, key)
    }
}

/// The limits of one [`Reconciler`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct ReconcileOptions {
    concurrency: usize,
    timeout: Duration,
    sweep: Duration,
}

impl Default for ReconcileOptions {
    fn default() -> Self {
        Self { concurrency: 16, timeout: Duration::from_secs(60), sweep: Duration::from_secs(60) }
    }
}

impl ReconcileOptions {
    /// The most keys in hand at once: 16 by default. Retries take at most half.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// How long one call may run before it is cancelled and counts as failed: 60 s by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The rest between sweeps: 60 s by default.
    pub fn sweep(self, sweep: Duration) -> Self {
        Self { sweep, ..self }
    }
}

impl Node {
    /// Runs `reconciler` over the entries under `prefix`, which must be mirrored, until the node stops.
    ///
    /// A reconciler that holds a clone of the node keeps it running until [`shutdown`](Self::shutdown).
    pub fn reconcile(&self, prefix: &str, reconciler: impl Reconciler) -> Result<()> {
        self.reconcile_with(prefix, reconciler, ReconcileOptions::default())
    }

    /// Like [`reconcile`](Self::reconcile), with other limits.
    pub fn reconcile_with(&self, prefix: &str, reconciler: impl Reconciler, options: ReconcileOptions) -> Result<()> {
        self.start_reconciler(prefix, reconciler, options).map(drop)
    }

    /// Like [`reconcile_with`](Self::reconcile_with), for a reconciler that you may [stop](Worker::stop).
    pub fn start_reconciler(
        &self,
        prefix: &str,
        reconciler: impl Reconciler,
        options: ReconcileOptions,
    ) -> Result<Worker> {
        let shared = self.shared();
        check_mirrored(&shared.settings().mirror, prefix)?;
        if options.concurrency == 0 || options.timeout.is_zero() || options.sweep.is_zero() {
            return Err(Error::invalid("a reconciler's concurrency, timeout and sweep must be above zero; raise it"));
        }
        let id = shared.with(|reconcilers: &mut Reconcilers, node| {
            node.check_running()?;
            let mut queue = Queue::new(prefix, options, shared.env().now());
            queue.reset(&shared.view().load().mirror);
            node.report_now();
            Ok::<_, Error>(reconcilers.add(queue))
        })?;
        let (worker, stop) = Worker::new();
        shared.supervise("reconciler", Arc::new(Driver { shared: shared.clone(), id, reconciler, stop }).run());
        Ok(worker)
    }

    /// Waits until every reconciler has caught up with the version that the node holds now.
    ///
    /// It waits for as long as a key keeps failing, so give it a time-out if it gates readiness.
    pub async fn reconciled(&self) -> Result<()> {
        let shared = self.shared();
        let target = shared.view().load().version.revision;
        let rested = shared.with(|reconcilers: &mut Reconcilers, _| reconcilers.rested.clone());
        loop {
            let (rested, changed) = (rested.notified(), shared.next_change());
            let is_done = |queue: &Queue| queue.oldest_need().is_none_or(|need| need > target);
            if shared.with(|reconcilers: &mut Reconcilers, _| reconcilers.queues.values().all(is_done)) {
                return Ok(());
            }
            shared.check_running()?;
            select(pin!(rested), pin!(changed)).await;
        }
    }
}
