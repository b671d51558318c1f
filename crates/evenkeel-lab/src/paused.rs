//! A memory store on tokio's clock, for tests that run with `#[tokio::test(start_paused = true)]`.

use std::sync::Arc;
use std::time::Duration;

use evenkeel::Store;
use evenkeel::lab::{self, Host, Memory};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// One namespace in memory, whose clock is tokio's and whose randomness comes from a seed.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() -> anyhow::Result<()> {
/// let paused = evenkeel_lab::Paused::new(1);
/// let node = evenkeel::Node::builder(paused.store()).start().await?;
/// tokio::time::sleep(std::time::Duration::from_secs(60)).await;
/// assert!(node.status().pulls >= 60);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Paused {
    /// For [`lab::store`], when a test wraps the backend.
    pub host: Arc<dyn Host>,
    /// The database itself, to back up and restore.
    pub memory: Arc<Memory>,
}

impl Paused {
    /// An empty namespace. Different seeds give different namespaces.
    pub fn new(seed: u64) -> Self {
        let host = Arc::new(TokioHost { origin: Instant::now(), random: Mutex::new(fastrand::Rng::with_seed(seed)) });
        Self { memory: Arc::new(lab::memory(host.clone())), host }
    }

    /// A new handle, as another server would have.
    pub fn store(&self) -> Store {
        lab::store(self.memory.clone(), Some(self.host.clone()))
    }
}

struct TokioHost {
    origin: Instant,
    random: Mutex<fastrand::Rng>,
}

impl Host for TokioHost {
    fn now(&self) -> Duration {
        // The library takes a reading of zero to be before every real one.
        Duration::from_secs(1) + self.origin.elapsed()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn random(&self) -> u64 {
        self.random.lock().u64(..)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) -> JoinHandle<()> {
        tokio::spawn(task)
    }
}
