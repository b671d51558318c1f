//! One simulated process: a clock of its own, and tasks that freeze and die together.

use std::future::{Future, poll_fn};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use evenkeel::lab::Host;
use fastrand::Rng;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::Instant;

pub(super) struct Machine {
    /// When the run began.
    epoch: Instant,
    booted: Instant,
    /// What the clock read then. No two machines agree.
    uptime: Duration,
    /// The clock's seconds in one true second.
    pub(super) rate: f64,
    rng: Mutex<Rng>,
    runtime: Handle,
    life: Arc<Mutex<Life>>,
    tasks: Mutex<Vec<AbortHandle>>,
}

enum Life {
    Running,
    /// With the tasks that have been woken since.
    Frozen(Vec<Waker>),
    Dead,
}

impl Machine {
    pub(super) fn new(seed: u64, rate: f64, epoch: Instant) -> Arc<Self> {
        let mut rng = Rng::with_seed(seed);
        Arc::new(Self {
            epoch,
            booted: Instant::now(),
            uptime: Duration::from_millis(rng.u64(100_000..10_000_000)),
            rate,
            rng: Mutex::new(rng),
            runtime: Handle::current(),
            life: Arc::new(Mutex::new(Life::Running)),
            tasks: Mutex::default(),
        })
    }

    pub(super) fn run(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        self.spawn(Box::pin(task))
    }

    pub(super) fn freeze(&self) {
        let mut life = self.life.lock();
        if matches!(*life, Life::Running) {
            *life = Life::Frozen(Vec::new());
        }
    }

    /// The tasks wake in any order, so a reader may run before the node has noticed anything.
    pub(super) fn thaw(&self) {
        let mut life = self.life.lock();
        let Life::Frozen(woken) = &mut *life else { return };
        let mut woken = std::mem::take(woken);
        *life = Life::Running;
        drop(life);
        self.rng.lock().shuffle(&mut woken);
        woken.into_iter().for_each(Waker::wake);
    }

    /// No task is polled again, not even one that a destructor starts, so nothing can say goodbye.
    pub(super) fn crash(&self) {
        let _woken = std::mem::replace(&mut *self.life.lock(), Life::Dead);
        std::mem::take(&mut *self.tasks.lock()).iter().for_each(AbortHandle::abort);
    }
}

impl Host for Machine {
    fn now(&self) -> Duration {
        self.uptime + self.booted.elapsed().mul_f64(self.rate)
    }

    /// The machines are up to a second apart.
    fn wall_clock(&self) -> Duration {
        Duration::from_secs(1 << 30) + self.epoch.elapsed() + Duration::from_millis(self.uptime.subsec_millis().into())
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration.div_f64(self.rate).max(Duration::from_nanos(1))))
    }

    fn random(&self) -> u64 {
        self.rng.lock().u64(..)
    }

    fn spawn(&self, mut task: BoxFuture<'static, ()>) -> JoinHandle<()> {
        let life = self.life.clone();
        let handle = self.runtime.spawn(poll_fn(move |context| {
            match &mut *life.lock() {
                Life::Running => {}
                Life::Frozen(woken) => {
                    woken.push(context.waker().clone());
                    return Poll::Pending;
                }
                Life::Dead => return Poll::Ready(()),
            }
            task.as_mut().poll(context)
        }));
        let mut tasks = self.tasks.lock();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| !task.is_finished());
        }
        tasks.push(handle.abort_handle());
        handle
    }
}
