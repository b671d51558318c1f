//! Waiting until the node is as fresh as a reader asks.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Node, Shared};
use crate::backend::Standing;
use crate::mirror::Snapshot;
use crate::model::{Error, ErrorKind, Result, Version};
use crate::runtime::{Moment, until};

/// The longest that a reader waits for a pull.
const PULL_WAIT: Duration = Duration::from_secs(5);
/// The longest that a default read waits for a node that has just woken.
const WAKE_WAIT: Duration = Duration::from_secs(1);
/// How long a read with a time-out of its own rests after a failure.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// How fresh a read must be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Freshness {
    /// Reflects every commit older than the lease, or fails as [`Stale`](ErrorKind::Stale). Sends nothing.
    #[default]
    Default,
    /// As the default, and reflects this version too. A version that the node has not seen costs one pull.
    ///
    /// One that is not in the store's history is [`UnknownVersion`](ErrorKind::UnknownVersion). One that has been
    /// pruned is read as [`Latest`](Self::Latest).
    AtLeast(Version),
    /// Reflects every commit older than this, which may be more or less than the lease. Pulls if it must.
    MaxAge(Duration),
    /// Reflects every commit that finished before the read began. Readers that wait together share one pull.
    Latest,
    /// Whatever the node holds, however old.
    Any,
}

impl Node {
    /// As [`read`](Self::read), but it waits for up to `timeout`, through an outage of the store too.
    ///
    /// The error is then [`Timeout`](ErrorKind::Timeout), and names the cause. One that waiting cannot mend, such as an
    /// unknown version or a node that has been shut down, comes at once.
    pub async fn read_within(&self, freshness: Freshness, timeout: Duration) -> Result<Snapshot> {
        let shared = &self.shared;
        let may_pass = |error: &Error| {
            matches!(error.kind(), ErrorKind::Stale | ErrorKind::Unavailable | ErrorKind::Timeout)
                && shared.check_running().is_ok()
        };
        let read = async {
            loop {
                match self.read(freshness).await {
                    Err(error) if may_pass(&error) => shared.env.sleep(RETRY_PAUSE).await,
                    result => return result,
                }
            }
        };
        shared.env.within(timeout, read).await.unwrap_or_else(|| {
            let cause = self.status().error.map_or("its pull has not finished".to_owned(), |error| error.to_string());
            let message = format!(
                "this node was not fresh enough within {timeout:?} ({cause}); wait longer, ask another node, or accept \
                 older data"
            );
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }
}

impl Shared {
    #[inline]
    pub(crate) fn is_fresh(&self) -> bool {
        self.is_fresh_at(self.env.roughly_now())
    }

    #[inline]
    pub(crate) fn is_fresh_at(&self, now: Moment) -> bool {
        now.0 < self.fresh_until.load(Ordering::Acquire)
    }

    /// Once this returns, the view and the caches are as fresh as asked.
    pub(crate) async fn ensure(&self, freshness: Freshness) -> Result<()> {
        match freshness {
            Freshness::Default => self.ensure_default().await,
            Freshness::AtLeast(version) => {
                if version.namespace != self.store.backend.namespace() {
                    return Err(version.unknown());
                }
                let is_remembered = self.state.lock().core.following.remembers(version);
                if !(is_remembered && self.is_fresh()) && self.next_pull(Some(version)).await? == Standing::Unknown {
                    return Err(version.unknown());
                }
                self.ensure_default().await
            }
            Freshness::MaxAge(age) => {
                // However young the view, it may not miss a commit of our own, or be served after a shutdown.
                let owes_pull = !self.is_fresh() && {
                    let core = &self.state.lock().core;
                    core.following.misses_own_commit() || core.halted.is_some()
                };
                if owes_pull || self.env.now().since(self.view.load().pulled_at) >= age {
                    self.next_pull(None).await.map_err(|_| self.stale())?;
                }
                Ok(())
            }
            Freshness::Latest => self.next_pull(None).await.map(drop),
            Freshness::Any => Ok(()),
        }
    }

    async fn ensure_default(&self) -> Result<()> {
        if self.is_fresh() {
            return Ok(());
        }
        let settled = until(&self.changed, || {
            let core = &self.state.lock().core;
            (self.is_fresh() || core.following.error().is_some() || core.halted.is_some()).then_some(())
        });
        self.env.within(WAKE_WAIT, settled).await;
        if self.is_fresh() { Ok(()) } else { Err(self.stale()) }
    }

    /// Waits for a pull that is sent after this call, and returns what it said of `version`.
    pub(crate) async fn next_pull(&self, version: Option<Version>) -> Result<Standing> {
        let (reply, answer) = oneshot::channel();
        {
            let core = &mut self.state.lock().core;
            core.halted.clone().map_or(Ok(()), Err)?;
            core.following.reader_arrived(version, reply);
        }
        self.pull_wanted.notify_one();
        match self.env.within(PULL_WAIT, answer).await {
            Some(answer) => answer.unwrap_or_else(|_| Err(self.stale())),
            None => Err(self.state.lock().core.following.error().cloned().unwrap_or_else(|| {
                Error::new(ErrorKind::Timeout, "the pull that this read needs took over 5s; try again")
            })),
        }
    }

    /// Makes sure that no read from now on misses a commit that has just been acknowledged.
    pub(super) async fn catch_up_with(&self, commit: Version) {
        let acknowledged = self.env.now();
        if self.next_pull(Some(commit)).await.is_err() {
            let core = &mut self.state.lock().core;
            core.following.commit_unseen(acknowledged);
            self.republish(core);
        }
    }

    #[cold]
    pub(crate) fn stale(&self) -> Error {
        let core = &self.state.lock().core;
        if let Some(halted) = &core.halted {
            return halted.clone();
        }
        let age = self.env.now().since(core.following.pulled_at());
        let cause = core.error().map_or("it is catching up".to_owned(), Error::to_string);
        let message = format!(
            "this node is stale, and last heard from the store {age:.1?} ago ({cause}); try again, ask another node, \
             or accept older data"
        );
        Error::new(ErrorKind::Stale, message)
    }
}
