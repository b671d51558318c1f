//! Waiting for a condition in place of sleeping.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{Instant, sleep, timeout_at};

/// How long a wait lasts by default. Only a failing test waits this long, so it allows for a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `check` until its [`Outcome`] is met, for up to [`PATIENCE`]. The error names `what` and the last failure.
///
/// ```
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// let mut tries = 0;
/// evenkeel_lab::eventually("the third try", async || { tries += 1; tries == 3 }).await?;
/// # Ok(()) }
/// ```
pub async fn eventually<O: Outcome>(what: &str, check: impl AsyncFnMut() -> O) -> Result<O::Value> {
    eventually_within(PATIENCE, what, check).await
}

/// [`eventually`] with a limit of its own, which also ends a check that hangs.
pub async fn eventually_within<O: Outcome>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> O,
) -> Result<O::Value> {
    let deadline = Deadline::new(limit, what);
    let mut last = "the check never returned".to_owned();
    while let Ok(outcome) = timeout_at(deadline.at, check()).await {
        match outcome.met() {
            Ok(value) => return Ok(value),
            Err(error) => last = format!("{error:#}"),
        }
        deadline.pause(&last).await?;
    }
    deadline.missed(last)
}

/// What a check may return: `bool`, `Option<T>`, or an [`anyhow::Result`] of either or of `()`.
///
/// `false`, `None` and every error mean "not yet".
pub trait Outcome {
    /// What the wait returns.
    type Value;

    /// The value, or why there is none yet.
    fn met(self) -> Result<Self::Value>;
}

impl Outcome for bool {
    type Value = ();

    fn met(self) -> Result<()> {
        ensure!(self, "the check was still false");
        Ok(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn met(self) -> Result<T> {
        self.context("the check still found nothing")
    }
}

impl Outcome for Result<()> {
    type Value = ();

    fn met(self) -> Result<()> {
        self
    }
}

impl<O: Outcome> Outcome for Result<O> {
    type Value = O::Value;

    fn met(self) -> Result<O::Value> {
        self?.met()
    }
}

/// Paces a polling loop. The lab's own loops use it, since a future that holds an async closure is often not `Send`.
pub(crate) struct Deadline<'a> {
    at: Instant,
    limit: Duration,
    what: &'a str,
}

impl<'a> Deadline<'a> {
    pub(crate) fn new(limit: Duration, what: &'a str) -> Self {
        Self { at: Instant::now() + limit, limit, what }
    }

    pub(crate) async fn pause(&self, last: impl Display) -> Result<()> {
        if Instant::now() >= self.at {
            return self.missed(last);
        }
        sleep(Duration::from_millis(10)).await;
        Ok(())
    }

    fn missed<T>(&self, last: impl Display) -> Result<T> {
        bail!("waited {:?} for {}: {last}", self.limit, self.what)
    }
}

/// Turns each case into one test per store, named like `case::postgres`, on a runtime with two worker threads.
///
/// The stores come first: `all`, `real` (all but memory), `network` (all with a server), `sql` (SQLite,
/// PostgreSQL, MySQL), or a list such as `[sqlite, etcd]`. Tests on `slow_zookeeper` and `slow_pd` are left to
/// `scripts/test slow`. `always` is `all` with none left.
///
/// ```
/// use evenkeel_lab::{Database, Kind, on_stores};
///
/// on_stores! { sql:
///     async fn a_new_database_takes_a_table(kind: Kind) -> anyhow::Result<()> {
///         Database::shared(kind).await?.sql().await?.execute("CREATE TABLE t (n INT)").await
///     }
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! on_stores {
    (always: $($cases:tt)*) => { $crate::on_stores! { [memory, sqlite, postgres, mysql, etcd, zookeeper, pd]: $($cases)* } };
    (all: $($cases:tt)*) => { $crate::on_stores! { [memory, sqlite, postgres, mysql, etcd, zookeeper, slow_pd]: $($cases)* } };
    (real: $($cases:tt)*) => { $crate::on_stores! { [sqlite, postgres, mysql, etcd, slow_zookeeper, slow_pd]: $($cases)* } };
    (network: $($cases:tt)*) => { $crate::on_stores! { [postgres, mysql, etcd, slow_zookeeper, slow_pd]: $($cases)* } };
    (sql: $($cases:tt)*) => { $crate::on_stores! { [sqlite, postgres, mysql]: $($cases)* } };
    ($stores:tt: $($(#[$meta:meta])* async fn $case:ident $arguments:tt $(-> $output:ty)? $body:block)*) => {$(
        $(#[$meta])*
        async fn $case $arguments $(-> $output)? $body

        mod $case {
            $crate::on_stores! { @tests $case $stores }
        }
    )*};
    (@tests $case:ident [$($store:ident),+ $(,)?]) => { $($crate::on_stores! { @test $case $store })+ };
    (@test $case:ident slow_zookeeper) => { $crate::on_stores! { @test $case zookeeper #[ignore = "run scripts/test slow"] } };
    (@test $case:ident slow_pd) => { $crate::on_stores! { @test $case pd #[ignore = "run scripts/test slow"] } };
    (@test $case:ident $store:ident $(#[$meta:meta])?) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[$meta])?
        async fn $store() -> ::std::process::ExitCode {
            ::std::process::Termination::report(super::$case($crate::on_stores!(@kind $store)).await)
        }
    };
    (@kind memory) => { $crate::Kind::Memory };
    (@kind sqlite) => { $crate::Kind::Sqlite };
    (@kind postgres) => { $crate::Kind::Postgres };
    (@kind mysql) => { $crate::Kind::Mysql };
    (@kind etcd) => { $crate::Kind::Etcd };
    (@kind zookeeper) => { $crate::Kind::Zookeeper };
    (@kind pd) => { $crate::Kind::Pd };
}
