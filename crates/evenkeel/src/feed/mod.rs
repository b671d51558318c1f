//! The change feed, for whoever keeps a copy of their own.

mod followers;

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};

use self::followers::Followers;
use crate::backend::{Pull, Standing};
use crate::model::{Change, ErrorKind, Result, Version, check_name, check_prefix, sort_as_applied};
use crate::node::{ChangeLog, Freshness, Node};
use crate::runtime::Moment;

/// What changed under a prefix, up to a version. Each key comes once for each kind of change, in commit order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Changes {
    /// Pass this as the next request's [`since`](ChangeRequest::since).
    pub version: Version,
    /// The changes cannot be listed, so drop all that you hold. The list is then empty.
    pub is_reset: bool,
    /// How long a copy at this version may be trusted. Count it from when the request was made, so keep
    /// [`wait`](ChangeRequest::wait) under a quarter of the lease if you rely on it.
    pub valid_for: Duration,
    /// The changes under the prefix, and the prefix operations that enclose it.
    pub changes: Vec<Change>,
}

/// A request for [`Changes`]. Await it for one answer, or turn it into a [`stream`](Self::stream).
///
/// ```
/// use evenkeel::{Commit, Node, Store};
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).start().await?;
/// let mut feed = node.changes("tables/").stream();
/// assert!(feed.next().await.unwrap()?.is_reset);
///
/// node.commit(Commit::new().touch("tables/7")).await?;
/// assert_eq!(feed.next().await.unwrap()?.changes[0].key(), "tables/7");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a request does nothing until it is awaited"]
pub struct ChangeRequest {
    node: Node,
    prefix: String,
    since: Option<Version>,
    wait: Duration,
    follower: Option<String>,
}

/// A stream of [`Changes`], each a reset or not empty. It buffers nothing: a slow reader gets larger answers, and
/// then a reset. It goes on after a passing error, and ends when the node is shut down.
#[derive(derive_more::Debug)]
#[debug("ChangeStream {{ .. }}")]
#[must_use = "a stream does nothing until it is polled"]
pub struct ChangeStream(BoxStream<'static, Result<Changes>>);

impl Node {
    /// Asks what has changed under `prefix`, mirrored or not.
    pub fn changes(&self, prefix: impl Into<String>) -> ChangeRequest {
        ChangeRequest { node: self.clone(), prefix: prefix.into(), since: None, wait: Duration::ZERO, follower: None }
    }
}

impl ChangeRequest {
    /// The version that the caller holds. The answer is a reset if there is none, if it is pruned or unknown, or if
    /// more than 10,000 changes have come since.
    pub fn since(mut self, version: impl Into<Option<Version>>) -> Self {
        self.since = version.into();
        self
    }

    /// How long to wait for a change before answering that there is none. By default it does not wait.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Names the caller, so that [`settle`](crate::Store::settle) waits for it too.
    ///
    /// Its `since` is then a pin, until its next request or the end of [`valid_for`](Changes::valid_for). It waits for
    /// a fifth of the lease at most, so that its next answer comes before this one lapses. A node takes 1,000.
    /// The name must be this caller's alone: two that share one also share a pin, and each would move the other's.
    pub fn follower(mut self, name: impl Into<String>) -> Self {
        self.follower = Some(name.into());
        self
    }

    /// Asks again and again, each time since the last answer.
    pub fn stream(self) -> ChangeStream {
        const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(500);
        let next = |state: Option<(Self, Duration)>| async move {
            let (mut request, pause) = state?;
            request.node.shared().env().sleep(pause).await;
            loop {
                match request.clone().wait(Duration::MAX).answer().await {
                    Ok(answer) => {
                        request.since = Some(answer.version);
                        if answer.is_reset || !answer.changes.is_empty() {
                            return Some((Ok(answer), Some((request, Duration::ZERO))));
                        }
                    }
                    Err(_) if request.node.shared().check_running().is_err() => return None,
                    Err(error) if error.kind() == ErrorKind::Invalid => return Some((Err(error), None)),
                    Err(error) => return Some((Err(error), Some((request, PAUSE_AFTER_ERROR)))),
                }
            }
        };
        ChangeStream(stream::unfold(Some((self, Duration::ZERO)), next).fuse().boxed())
    }

    async fn answer(mut self) -> Result<Changes> {
        check_prefix(&self.prefix)?;
        let shared = self.node.shared();
        if let Some(name) = &self.follower {
            check_name("follower's name", name)?;
            self.wait = self.wait.min(shared.settings().lease / 5);
        }
        let give_up = shared.env().now() + self.wait;
        loop {
            match shared.ensure(self.since.map_or(Freshness::Default, Freshness::AtLeast)).await {
                Err(error) if error.kind() == ErrorKind::UnknownVersion => {
                    self.since = None;
                    continue;
                }
                result => result?,
            }
            let published = shared.next_change();
            let Some((version, fresh_until, found)) = self.look()? else { continue };
            let changes = match found {
                Found::Reset => None,
                Found::Listed(changes) => Some(changes),
                Found::BeforeLog(since) => self.ask_store(since, version).await?,
            };
            let now = shared.env().now();
            if changes.as_ref().is_none_or(|changes| !changes.is_empty()) || now >= give_up {
                let (is_reset, changes) = (changes.is_none(), changes.unwrap_or_default());
                return Ok(Changes { version, is_reset, valid_for: fresh_until.since(now), changes });
            }
            if self.since.replace(version) == Some(version) {
                // Waking when the view lapses turns a silent store into an error.
                // Reads see that moment on the coarse clock, a few milliseconds later.
                let lapse = fresh_until.max(now) + Duration::from_millis(10);
                shared.env().within(give_up.min(lapse).since(now), published).await;
            }
        }
    }

    /// Reads the view and the log, and moves the follower's pin, in one step. `None` if a resync came in between.
    fn look(&self) -> Result<Option<(Version, Moment, Found)>> {
        let shared = self.node.shared();
        shared.with(|followers: &mut Followers, node| {
            let view = shared.view().load();
            let since = self.since.filter(|since| node.head().is_some_and(|head| since.revision >= head.floor));
            let found = match since {
                None => Found::Reset,
                Some(since) if !node.remembers(since) => return Ok(None),
                Some(since) => match node.log().since(since.revision, &self.prefix) {
                    Some(changes) => Found::Listed(changes),
                    // Asking the store would cost memory in proportion to how far behind the reader is.
                    None if node.log().is_full() => Found::Reset,
                    None => Found::BeforeLog(since),
                },
            };
            if let Some(name) = &self.follower {
                // The margin that the node took off its lease is given back, for the follower's clock.
                let lapses = view.fresh_until + (shared.settings().lease - shared.settings().usable_lease());
                let (follower, holds) = ((name.clone(), self.prefix.clone()), since.map(|since| since.revision));
                if followers.follow(follower, holds, (view.version.revision, lapses))? {
                    node.report_now();
                }
                node.moved_on();
            }
            Ok(Some((view.version, view.fresh_until, found)))
        })
    }

    /// The store may be ahead of the node. What it adds is listed again later, which does no harm.
    async fn ask_store(&self, since: Version, version: Version) -> Result<Option<Vec<Change>>> {
        if version.revision - since.revision > ChangeLog::CAPACITY as i64 {
            return Ok(None);
        }
        let mut pulled = self.node.store().pull(&Pull { since: Some(since), ..Pull::about(vec![version]) }).await?;
        pulled.changes.retain(|change| change.affects_prefix(&self.prefix));
        sort_as_applied(&mut pulled.changes);
        let is_known = [since, version].iter().all(|version| pulled.standing(*version) == Standing::Known);
        Ok((is_known && pulled.changes.len() <= ChangeLog::CAPACITY).then_some(pulled.changes))
    }
}

enum Found {
    Reset,
    Listed(Vec<Change>),
    BeforeLog(Version),
}

impl IntoFuture for ChangeRequest {
    type Output = Result<Changes>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.answer())
    }
}

impl ChangeStream {
    /// The next answer, or `None` at the end. It is safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Changes>> {
        self.0.next().await
    }
}

impl Stream for ChangeStream {
    type Item = Result<Changes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}
