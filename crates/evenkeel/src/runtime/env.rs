//! The one source of time, randomness and tasks, so that a simulation can replace all three.

use std::ops::Add;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::Backoff;
use crate::model::Id;

/// A stand-in for the machine that a node runs on.
pub trait Host: Send + Sync + 'static {
    /// A monotonic clock that keeps running while the process is frozen.
    fn now(&self) -> Duration;
    /// A clock on which the machines roughly agree.
    fn wall_clock(&self) -> Duration {
        self.now()
    }
    /// Waits until the monotonic clock has moved by `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;
    /// Random bits.
    fn random(&self) -> u64;
    /// Runs a task in the background.
    fn spawn(&self, task: BoxFuture<'static, ()>) -> JoinHandle<()>;
}

/// The real machine, unless a [`Host`] replaces it.
#[derive(Clone)]
pub(crate) struct Env {
    host: Option<Arc<dyn Host>>,
    /// For tasks that begin when a handle is dropped, which may be on any thread.
    runtime: Option<Handle>,
}

/// A reading of the monotonic clock, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(pub(crate) u64);

impl Moment {
    /// Earlier than every reading: a deadline that has always passed.
    pub(crate) const PAST: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the one place that reaches the real machine")]
impl Env {
    pub(crate) fn new(host: Option<Arc<dyn Host>>) -> Self {
        Self { host, runtime: Handle::try_current().ok() }
    }

    pub(crate) fn now(&self) -> Moment {
        self.host.as_ref().map_or_else(clock::precise, |host| Moment::PAST + host.now())
    }

    /// A cheaper reading that may be a few milliseconds early, which a lease's margin covers.
    #[inline]
    pub(crate) fn roughly_now(&self) -> Moment {
        match &self.host {
            None => clock::coarse(),
            Some(_) => self.now(),
        }
    }

    /// The time since 1970, for a store that has no clock to date its commits by. No lease may depend on it.
    pub(crate) fn wall_clock(&self) -> Duration {
        let real = || std::time::SystemTime::now().duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        // In whole milliseconds, as it is stored, so that a writer applies the same command as those who read it.
        Duration::from_millis(self.host.as_ref().map_or_else(real, |host| host.wall_clock()).as_millis() as u64)
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        const LONGEST: Duration = Duration::from_secs(1 << 30);
        let duration = duration.min(LONGEST);
        match &self.host {
            _ if duration.is_zero() => {}
            None => tokio::time::sleep(duration).await,
            Some(host) => host.sleep(duration).await,
        }
    }

    pub(crate) async fn sleep_until(&self, moment: Moment) {
        self.sleep(moment.since(self.now())).await;
    }

    pub(crate) async fn back_off(&self, backoff: &mut Backoff) {
        self.sleep(backoff.next(self.fraction())).await;
    }

    /// The future's output, or `None` if the limit passes first.
    pub(crate) async fn within<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.sleep(limit) => None,
        }
    }

    #[expect(clippy::expect_used, reason = "ids that could repeat would hide a restore, so there is no fallback")]
    pub(crate) fn random(&self) -> u64 {
        match &self.host {
            None => getrandom::u64().expect("the operating system gives no random numbers"),
            Some(host) => host.random(),
        }
    }

    pub(crate) fn new_id(&self) -> Id {
        (self.random() >> 1).cast_signed()
    }

    /// A random duration from zero to `most`.
    pub(crate) fn jitter(&self, most: Duration) -> Duration {
        most.mul_f64(self.fraction())
    }

    /// A random number from 0 to 1.
    pub(crate) fn fraction(&self) -> f64 {
        (self.random() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
        match (&self.host, &self.runtime) {
            (None, Some(runtime)) if Handle::try_current().is_err() => runtime.spawn(task),
            (None, _) => tokio::spawn(task),
            (Some(host), _) => host.spawn(Box::pin(task)),
        }
    }
}

/// Waits until `ready` gives a value, asking again after each `notify_waiters`.
pub(crate) async fn until<T>(changed: &Notify, mut ready: impl FnMut() -> Option<T>) -> T {
    loop {
        // Made before the check, so that a change in between is not missed.
        let notified = changed.notified();
        if let Some(value) = ready() {
            return value;
        }
        notified.await;
    }
}

#[cfg(target_os = "linux")]
mod clock;

#[cfg(not(target_os = "linux"))]
#[expect(clippy::disallowed_methods, reason = "this is the one place that reaches the real machine")]
mod clock {
    use std::sync::LazyLock;
    use std::time::Instant;

    use super::Moment;

    pub(super) fn precise() -> Moment {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        Moment::PAST + ORIGIN.elapsed()
    }

    pub(super) use self::precise as coarse;
}
