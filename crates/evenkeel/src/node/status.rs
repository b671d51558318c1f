use std::time::Duration;

use crate::model::{Error, FailingKey, Tracked, Version};

/// How a node is doing, at one moment. Counts run from its start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The node's name.
    pub name: String,
    /// The version that it holds.
    pub version: Version,
    /// Whether a default read would succeed.
    pub is_fresh: bool,
    /// The time since the last pull that finished was sent.
    pub age: Duration,
    /// The node's lease.
    pub lease: Duration,
    /// Why the node is not following the store or renewing its lease, if it is not.
    pub error: Option<Error>,
    /// Whether hints reach it.
    pub hints: HintState,
    /// The keys that its reconcilers are failing on.
    pub failing: Vec<FailingKey>,
    /// The tables that are declared as tracked, as the cluster's last check found them.
    pub tracked: Vec<Tracked>,
    /// Entries in the mirror.
    pub entries: usize,
    /// Pulls that finished, the first load among them.
    pub pulls: u64,
    /// Values that those pulls fetched.
    pub values_fetched: u64,
    /// Full reloads after the first load.
    pub resyncs: u64,
    /// Hints heard, from any sender.
    pub hints_heard: u64,
}

/// Whether hints reach a node. Without them it polls more often, and loses no guarantee.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HintState {
    /// The first subscription is being made.
    Starting,
    /// The subscription is up.
    Working,
    /// The subscription is down or deaf, for this reason. The node keeps trying.
    Broken(Error),
    /// They are turned off, or the store has none.
    Off,
}

impl HintState {
    /// One of `starting`, `working`, `broken` and `off`.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::Broken(_) => "broken",
            Self::Off => "off",
        }
    }
}
