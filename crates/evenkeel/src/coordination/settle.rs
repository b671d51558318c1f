//! Waiting until every member has a version, and has let go of everything older.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::blockers::Goal;
use crate::backend::{Pull, Standing};
use crate::model::{Blocker, Detail, Error, ErrorKind, Result, Version, check_prefix};
use crate::node::Node;
use crate::store::Store;

/// How often reports are requested again, in case a restore or a lost signal undid the last request.
const REQUEST_INTERVAL: Duration = Duration::from_secs(1);
/// How far past its time-out a settle waits for the store to name the blockers.
const LAST_ROUND: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A wait until every server has a version. Await it, for that version.
///
/// Once it returns, no node answers a default read from an older version. Under the prefix, no valid pin of an older
/// version remains, and every live node's reconcilers have caught up. A dead or frozen member delays it by a lease.
///
/// ```
/// use evenkeel::{Commit, Node, Store};
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let store = Store::open("memory:").await?;
/// let peer = Node::builder(store.clone()).start().await?;
///
/// let version = store.commit(Commit::new().put("graphs/g1", "open")).await?;
/// store.settle(version).prefix("graphs/").await?;
/// assert!(peer.snapshot()?.try_get("graphs/g1")?.is_some());
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a settle does nothing until it is awaited"]
pub struct Settle {
    store: Store,
    version: Option<Version>,
    prefix: String,
    timeout: Duration,
    caller: Option<Node>,
}

impl Store {
    /// Waits until every server has `version`. With `None`, that is the head, once outside writers' touches and dead
    /// members' intents have been taken in.
    pub fn settle(&self, version: impl Into<Option<Version>>) -> Settle {
        let timeout = Duration::from_secs(30);
        Settle { store: self.clone(), version: version.into(), prefix: String::new(), timeout, caller: None }
    }
}

impl Node {
    /// As [`Store::settle`]. If this node's own pin is in the way, the error says so.
    pub fn settle(&self, version: impl Into<Option<Version>>) -> Settle {
        Settle { caller: Some(self.clone()), ..self.store().settle(version) }
    }
}

impl Settle {
    /// Waits only for the pins and the reconcilers that concern this prefix. By default it waits for all.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// How long to wait: 30 s by default. The error is then [`Timeout`](ErrorKind::Timeout), and has the
    /// [`blockers`](Error::blockers). A slow store gets up to 2 s more to name them.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    async fn run(self) -> Result<Version> {
        check_prefix(&self.prefix)?;
        let (namespace, version) = (self.store.namespace(), self.version.map(tracing::field::display));
        let wait = self.wait().instrument(tracing::debug_span!("settle", namespace, version, prefix = self.prefix));
        let outcome = self.store.env.within(self.timeout.saturating_add(LAST_ROUND), wait).await;
        outcome.unwrap_or_else(|| {
            let message =
                format!("the store did not say within {:?} whom the settle waits for; check it", self.timeout);
            Err(Error::new(ErrorKind::Timeout, message))
        })
    }

    async fn wait(&self) -> Result<Version> {
        let env = &self.store.env;
        let started = env.now();
        let target = self.target().await?;
        let mut next_request = started;
        loop {
            let is_request_due = env.now() >= next_request;
            let round = async {
                if is_request_due {
                    // The first time, the target has just been checked.
                    if next_request > started {
                        self.outside_history(target, Vec::new()).await?;
                    }
                    self.store.request_reports(target).await?;
                    next_request = env.now() + REQUEST_INTERVAL;
                }
                self.blockers(target).await
            };
            let result = round.await;
            let waited = env.now().since(started);
            match result {
                Ok(blockers) if blockers.is_empty() => {
                    metrics::histogram!("evenkeel_settle_duration_seconds").record(waited);
                    return Ok(target);
                }
                Ok(blockers) if waited >= self.timeout => return Err(self.timed_out(target, blockers)),
                // The store was sound when this began, so even a missing database may pass: it may be being restored.
                Err(error) if waited >= self.timeout || error.kind() == ErrorKind::UnknownVersion => return Err(error),
                // Asking again after a fraction of the wait so far adds that fraction at most.
                _ => {
                    env.sleep((waited / 8).clamp(Duration::from_micros(1), LONGEST_PAUSE).min(self.timeout - waited))
                        .await
                }
            }
        }
    }

    async fn target(&self) -> Result<Version> {
        if let Some(version) = self.version {
            return self.outside_history(version, Vec::new()).await.map(|_| version);
        }
        let head = self.store.latest_pull(&Pull::about(Vec::new())).await?.head;
        if !head.has_expired_members {
            return Ok(head.version);
        }
        self.store.live_members().await?;
        self.store.head().await
    }

    async fn blockers(&self, target: Version) -> Result<Vec<Blocker>> {
        let roster = self.store.live_members().await?;
        let goal = Goal { target, prefix: &self.prefix, caller: self.caller.as_ref().and_then(Node::member) };
        let blockers = goal.blockers(&roster, &[]);
        if !blockers.is_empty() {
            return Ok(blockers);
        }
        // Revisions alone cannot be trusted, so the last word is the store's, on every version reported.
        let mut reported: Vec<_> = roster.iter().filter_map(|(_, report)| report.version).collect();
        reported.sort_by_key(|version| (version.revision, version.commit));
        reported.dedup();
        Ok(goal.blockers(&roster, &self.outside_history(target, reported).await?))
    }

    /// Those of `versions` that the store does not know. It is an error if the target is one.
    async fn outside_history(&self, target: Version, mut versions: Vec<Version>) -> Result<Vec<Version>> {
        let namespace = self.store.backend.namespace();
        let asked = versions.iter().chain([&target]).copied().filter(|version| version.namespace == namespace);
        let pulled = self.store.pull(&Pull::about(asked.collect())).await?;
        if pulled.standing(target) == Standing::Unknown {
            return Err(target.unknown());
        }
        // Being below the floor is no excuse for a report, since a discarded version may be there too.
        versions.retain(|version| !pulled.known.contains(version));
        if versions.iter().any(|version| pulled.standing(*version) == Standing::Pruned) {
            // A member whose report is merely that old thinks that it has answered, until it is asked about the head.
            self.store.request_reports(pulled.head.version).await?;
        }
        Ok(versions)
    }

    fn timed_out(&self, target: Version, blockers: Vec<Blocker>) -> Error {
        const NAMED: usize = 10;
        let mut named: Vec<_> = blockers.iter().take(NAMED).map(Blocker::to_string).collect();
        named.extend((blockers.len() > NAMED).then(|| format!("and {} more", blockers.len() - NAMED)));
        let message = format!(
            "version {target} did not settle within {:?}: {}; wait longer, mend the cause, or evict the member",
            self.timeout,
            named.join("; ")
        );
        Error::new(ErrorKind::Timeout, message).with_detail(Detail::Blocked(blockers))
    }
}

impl IntoFuture for Settle {
    type Output = Result<Version>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}
