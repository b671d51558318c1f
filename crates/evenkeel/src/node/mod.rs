//! One process's follower of a namespace.

mod builder;
mod follower;
mod freshness;
mod gauges;
mod hash_index;
mod log;
mod mirror;
mod ordered_index;
mod pruner;
mod published;
mod schedule;
mod snapshot;
mod state;
mod status;
mod subscription;
mod write;

use std::fmt;
use std::sync::Arc;

pub use self::builder::NodeBuilder;
use self::builder::Settings;
use self::follower::Follower;
pub use self::freshness::Freshness;
pub(crate) use self::log::ChangeLog;
pub(crate) use self::mirror::{Loading, Mirror};
pub use self::snapshot::Snapshot;
pub(crate) use self::snapshot::{View, check_mirrored};
pub(crate) use self::state::{Garbage, Observer, Shared, State};
pub use self::status::{HintState, Status};
use crate::backend::Hints;
use crate::error::Result;
use crate::members::{self, Keeper};
use crate::store::Store;

/// Follows a namespace in the background, and answers reads from memory.
///
/// Clones are the same node. It needs a tokio runtime, and stops when the last clone is dropped.
#[derive(Clone)]
pub struct Node {
    pub(crate) shared: Arc<Shared>,
    _running: Arc<Running>,
}

impl Node {
    /// Settings for a node that follows `store`.
    pub fn builder(store: Store) -> NodeBuilder {
        NodeBuilder::new(store)
    }

    /// A snapshot that reflects every commit older than the lease, with no I/O, no lock and no waiting.
    ///
    /// It fails as [`Stale`](crate::ErrorKind::Stale) if the node has not heard from the store for that long, even if
    /// the process was frozen and has only just been woken.
    #[inline(always)]
    pub fn snapshot(&self) -> Result<Snapshot> {
        let now = self.shared.env.roughly_now();
        let view = self.shared.view.lend();
        if now < view.fresh_until { Ok(Snapshot(view)) } else { Err(self.shared.stale()) }
    }

    /// A snapshot as fresh as asked. It waits for a pull if it must, for up to 5 s.
    pub async fn read(&self, freshness: Freshness) -> Result<Snapshot> {
        self.shared.ensure(freshness).await?;
        Ok(Snapshot(self.shared.view.lend()))
    }

    /// The store that this node follows. Commits made on it directly reach this node as anyone else's do.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// How the node is doing. It sends nothing.
    pub fn status(&self) -> Status {
        self.shared.status()
    }

    /// Stops the node, for all its clones. Reads that need freshness fail from now on.
    ///
    /// It then leaves the cluster, so that no settle waits for it, giving the store 1 s to answer. If it still has
    /// pins, claims, intents or named followers, those last until its lease ends.
    pub async fn shutdown(&self) {
        self.shared.halt(SHUT_DOWN.to_owned());
        members::leave(&self.shared).await;
    }

    async fn start(store: Store, settings: Settings) -> Result<Self> {
        gauges::describe();
        let shared = Arc::new(Shared::new(store, settings));
        let node = Self { shared: shared.clone(), _running: Arc::new(Running(shared.clone())) };
        let (mut keeper, mut follower) = (Keeper::new(shared.clone()), Follower::new(shared.clone()));
        // Join, then pull: a settle either sees this member, or ended before the pull that it serves from.
        keeper.step().await?;
        shared.supervise("membership", keeper.run());
        // A first load that outlasts the lease is stale by its end, and needs a pull after it.
        for _ in 0..2 {
            if !shared.is_fresh()
                && let Err(error) = follower.step().await
            {
                node.shutdown().await;
                return Err(error);
            }
        }
        shared.supervise("reaper", members::reap(shared.clone()));
        shared.supervise("metrics", gauges::run(shared.clone()));
        shared.supervise("follower", follower.run());
        shared.supervise("pruner", pruner::run(shared.clone()));
        if shared.settings.hints != Hints::None {
            shared.supervise("subscription", subscription::run(shared.clone()));
        }
        Ok(node)
    }
}

const SHUT_DOWN: &str = "this node has been shut down; ask another";

/// The tasks hold the shared state too, so its own count cannot tell when the last handle has gone.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        let shared = self.0.clone();
        shared.halt(SHUT_DOWN.to_owned());
        self.0.env.spawn(async move { members::leave(&shared).await });
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("name", &self.shared.settings.name).finish_non_exhaustive()
    }
}
