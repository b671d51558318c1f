//! Members, and settling.

use evenkeel::{BlockerReason, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of `POST /v1/settle`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with any of "version", "prefix" and "timeout""#)]
pub struct SettleRequest {
    /// Without it, the head, once outside writers' touches have been taken in.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    /// Only pins and reconcilers under it are waited for.
    #[serde(default)]
    pub prefix: String,
    /// A duration such as `250ms` or `2m`. The default is `30s`.
    pub timeout: Option<String>,
}

/// A member that a settle was still waiting for.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Blocker {
    id: String,
    name: String,
    /// `behind`, `pin`, `reconciler` or `fenced`.
    reason: &'static str,
    /// The pinned prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
    /// The pinned revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<u64>,
    /// The named follower or the session whose pin or reconciler it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    follower: Option<String>,
    /// The key that a reconciler has not finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// Why that reconciler is failing.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Blocker {
    /// Returns whether there was anything to hide.
    pub(super) fn hide_unless(&mut self, may_read: impl Fn(&str) -> bool) -> bool {
        let is_hidden = self.key.iter().chain(&self.prefix).any(|key| !may_read(key));
        if is_hidden {
            (self.key, self.prefix, self.error) = (None, None, None);
        }
        is_hidden
    }

    pub fn all_of(error: &evenkeel::Error) -> Vec<Self> {
        error.blockers().iter().cloned().map(Self::from).collect()
    }
}

impl From<evenkeel::Blocker> for Blocker {
    fn from(blocker: evenkeel::Blocker) -> Self {
        let member = Self { id: blocker.id, name: blocker.name, ..Self::default() };
        match blocker.reason {
            BlockerReason::Pin { prefix, revision, follower, .. } => {
                Self { reason: "pin", prefix: Some(prefix), revision: Some(revision), follower, ..member }
            }
            BlockerReason::Reconciler { key, error, follower, .. } => {
                Self { reason: "reconciler", key: Some(key), error, follower, ..member }
            }
            BlockerReason::Fenced => Self { reason: "fenced", ..member },
            _ => Self { reason: "behind", ..member },
        }
    }
}

/// Every member, in order of name.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Nodes {
    pub nodes: Vec<Member>,
}

impl Nodes {
    pub(crate) fn within(mut self, may_read: impl Fn(&str) -> bool) -> Self {
        for member in &mut self.nodes {
            member.pins.retain(|pin| pin.prefix.is_empty() || may_read(&pin.prefix));
            member.failing.retain(|work| may_read(&work.key));
            member.claims.retain(|claim| may_read(claim));
        }
        self
    }
}

impl From<Vec<evenkeel::Member>> for Nodes {
    fn from(members: Vec<evenkeel::Member>) -> Self {
        Self { nodes: members.into_iter().map(Member::from).collect() }
    }
}

/// A node, as it last reported itself.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Member {
    /// Tells apart members with one name.
    pub id: String,
    pub name: String,
    /// The release of Evenkeel that it runs.
    pub release: String,
    /// Null while it is loading.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    /// How many commits it is behind the head.
    pub lag: u64,
    /// Zero once it has expired.
    pub lease_remaining_ms: u128,
    /// Whether it has missed a renewal, so that it is probably frozen, dead or cut off.
    #[serde(default)]
    pub silent: bool,
    /// Whether its renewals are being refused.
    pub evicted: bool,
    pub pins: Vec<Pin>,
    pub failing: Vec<FailingKey>,
    pub claims: Vec<String>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Pin {
    pub prefix: String,
    pub revision: u64,
    /// The named follower that it is held for, or null.
    pub follower: Option<String>,
}

/// A key that a reconciler is failing on.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct FailingKey {
    pub key: String,
    pub error: String,
}

impl From<evenkeel::Member> for Member {
    fn from(member: evenkeel::Member) -> Self {
        let silent = member.is_silent();
        let pins = member.pins.into_iter().map(|pin| Pin {
            prefix: pin.prefix,
            revision: pin.revision,
            follower: pin.follower,
        });
        Self {
            id: member.id,
            name: member.name,
            release: member.release,
            version: member.version,
            lag: member.lag,
            lease_remaining_ms: member.lease_remaining.as_millis(),
            silent,
            evicted: member.is_evicted,
            pins: pins.collect(),
            failing: member.failing.into_iter().map(|work| FailingKey { key: work.key, error: work.error }).collect(),
            claims: member.claims,
        }
    }
}
