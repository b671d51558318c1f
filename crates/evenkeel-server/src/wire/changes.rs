//! The change feed.

use std::borrow::Cow;

use evenkeel::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What changed under a prefix, up to a version.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Changes<'a> {
    /// What to pass as `since` next time.
    #[schema(value_type = String)]
    pub version: Version,
    /// The changes cannot be listed, so drop all that you hold.
    pub reset: bool,
    /// How long a copy at this version may be trusted, counted from when the request was sent.
    valid_for_ms: u128,
    pub changes: Vec<Change<'a>>,
}

/// News that a key or a prefix changed.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Change<'a> {
    /// `put`, `delete`, `delete_prefix`, `touch` or `touch_prefix`.
    pub op: Cow<'a, str>,
    /// The key, or the prefix.
    pub key: Cow<'a, str>,
}

/// What became of a follower or a session that asked to leave.
#[derive(Serialize, ToSchema)]
pub struct Left {
    /// False if there is no such session, or there may be a second follower of that name, whose pin then lapses by itself.
    pub left: bool,
}

impl<'a> From<&'a evenkeel::Changes> for Changes<'a> {
    fn from(answer: &'a evenkeel::Changes) -> Self {
        Self {
            version: answer.version,
            reset: answer.is_reset,
            valid_for_ms: answer.valid_for.as_millis(),
            changes: answer.changes.iter().map(Change::from).collect(),
        }
    }
}

impl<'a> From<&'a evenkeel::Change> for Change<'a> {
    fn from(change: &'a evenkeel::Change) -> Self {
        Self { op: change.kind().as_str().into(), key: change.key().into() }
    }
}
