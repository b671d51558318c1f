//! Waiting until every member has a version, and has let go of everything older.

use std::fmt;
use std::future::IntoFuture;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::report::Report;
use crate::backend::{MemberRow, Pull, Signal, Standing};
use crate::error::{Detail, Error, ErrorKind, Result, quoted};
use crate::key::{check_prefix, prefixes_overlap};
use crate::node::Node;
use crate::store::Store;
use crate::version::{Id, Version};

/// How often the roll is called again, in case a restore or a lost signal undid the last call.
const ROLL_CALL_INTERVAL: Duration = Duration::from_secs(1);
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
/// assert!(peer.snapshot()?.get("graphs/g1").is_some());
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

/// A member that a [`Settle`] was still waiting for when its time ran out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Blocker {
    /// The member's [id](crate::Member::id).
    pub id: String,
    /// The member's name.
    pub name: String,
    /// Whether it is the node that asked to settle.
    pub is_caller: bool,
    /// What it has yet to do.
    pub reason: BlockerReason,
}

/// Why a member blocks a [`Settle`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BlockerReason {
    /// It has not reported the version. It may be loading, cut off, frozen or dead.
    Behind,
    /// Its lease has ended, but a transaction that passed its fence is still open.
    Fenced,
    /// It holds a pin of an older version.
    #[non_exhaustive]
    Pin {
        /// The pinned prefix.
        prefix: String,
        /// The pinned revision.
        revision: u64,
        /// The named follower that it is held for, if any.
        follower: Option<String>,
    },
    /// A reconciler has not finished with a key.
    #[non_exhaustive]
    Reconciler {
        /// The key, or the reconciler's prefix if many keys are waiting.
        key: String,
        /// The last failure, if it is failing.
        error: Option<String>,
    },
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
        let outcome = self.store.env.within(self.timeout.saturating_add(LAST_ROUND), self.wait()).await;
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
        let mut next_roll_call = started;
        loop {
            let is_roll_call_due = env.now() >= next_roll_call;
            let round = async {
                if is_roll_call_due {
                    // The first time, the target has just been checked.
                    if next_roll_call > started {
                        self.outside_history(target, Vec::new()).await?;
                    }
                    self.store.call_roll(target).await?;
                    next_roll_call = env.now() + ROLL_CALL_INTERVAL;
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
        let list = |discarded: &[Version]| {
            let reasons = |(row, report): &(MemberRow, Report)| {
                let blocker = |reason| Blocker {
                    id: format!("{:016x}", row.id),
                    name: report.name.clone(),
                    is_caller: self.is_caller(row.id),
                    reason,
                };
                self.reasons(row, report, target, discarded).into_iter().map(blocker).collect::<Vec<_>>()
            };
            roster.iter().flat_map(reasons).collect::<Vec<_>>()
        };
        let blockers = list(&[]);
        if !blockers.is_empty() {
            return Ok(blockers);
        }
        // Revisions alone cannot be trusted, so the last word is the store's, on every version reported.
        let mut reported: Vec<_> = roster.iter().filter_map(|(_, report)| report.version).collect();
        reported.sort_by_key(|version| (version.revision, version.commit));
        reported.dedup();
        Ok(list(&self.outside_history(target, reported).await?))
    }

    fn reasons(&self, row: &MemberRow, report: &Report, target: Version, discarded: &[Version]) -> Vec<BlockerReason> {
        let is_discarded = report.version.is_some_and(|version| discarded.contains(&version));
        let has_target = report.version.is_some_and(|version| version.revision >= target.revision) && !is_discarded;
        // A node that has stopped answers no reads, but its pins in a discarded history may be of any age.
        let is_behind = if report.is_stopped { is_discarded && !report.pins.is_empty() } else { !has_target };
        let (_, pins, work) = report.bearing_on(target.revision);
        let pins = pins.into_iter().filter(|pin| prefixes_overlap(&pin.prefix, &self.prefix)).map(|pin| {
            let (prefix, follower) = (pin.prefix.clone(), pin.follower.clone());
            BlockerReason::Pin { prefix, revision: pin.revision.cast_unsigned(), follower }
        });
        let work = work.into_iter().filter(|work| work.target.overlaps(&self.prefix));
        let work =
            work.map(|work| BlockerReason::Reconciler { key: work.target.key.clone(), error: work.error.clone() });
        let reasons: Vec<_> = is_behind.then_some(BlockerReason::Behind).into_iter().chain(pins).chain(work).collect();
        if row.remaining.is_none() && !reasons.is_empty() { vec![BlockerReason::Fenced] } else { reasons }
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
            self.store.call_roll(pulled.head.version).await?;
        }
        Ok(versions)
    }

    fn is_caller(&self, member: Id) -> bool {
        let tenure = self.caller.as_ref().and_then(|node| node.shared.state.lock().membership.tenure.clone());
        tenure.is_some_and(|tenure| tenure.id == member)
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

impl Store {
    /// Asks members to report on everything up to `version`. The request is stored, so any pull sees it.
    pub(super) async fn call_roll(&self, version: Version) -> Result<()> {
        self.request(|| self.backend.call_roll(version.revision)).await?;
        if self.announcer.is_some() {
            // If it is lost, the members' polls find the stored request.
            let _ = self.request(|| self.backend.send(Signal::RollCall)).await;
        }
        Ok(())
    }
}

impl IntoFuture for Settle {
    type Output = Result<Version>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", quoted(&self.name))?;
        match &self.reason {
            BlockerReason::Behind => f.write_str("is behind"),
            BlockerReason::Fenced => f.write_str("has expired, but a transaction that passed its fence is still open"),
            BlockerReason::Pin { prefix, revision, follower } => {
                write!(f, "holds a pin on {} at revision {revision}", quoted(prefix))?;
                match follower {
                    Some(follower) => write!(f, " for the follower {}", quoted(follower)),
                    None if self.is_caller => f.write_str(" (this node blocks itself: drop that pin before settling)"),
                    None => Ok(()),
                }
            }
            BlockerReason::Reconciler { key, error: None } => write!(f, "is still reconciling {}", quoted(key)),
            BlockerReason::Reconciler { key, error: Some(error) } => {
                write!(f, "has a reconciler failing on {} ({})", quoted(key), error.escape_debug())
            }
        }
    }
}
