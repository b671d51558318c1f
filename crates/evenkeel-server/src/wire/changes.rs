//! The change feed.

use evenkeel::Version;
use serde::Serialize;
use utoipa::ToSchema;

/// What changed under a prefix, up to a version.
#[derive(Serialize, ToSchema)]
pub struct Changes<'a> {
    /// What to pass as `since` next time.
    #[schema(value_type = String)]
    version: Version,
    /// The changes cannot be listed, so drop all that you hold.
    reset: bool,
    /// How long a copy at this version may be trusted, counted from when the request was sent.
    valid_for_ms: u128,
    changes: Vec<Change<'a>>,
}

/// News that a key or a prefix changed.
#[derive(Serialize, ToSchema)]
pub struct Change<'a> {
    /// `put`, `delete`, `delete_prefix`, `touch` or `touch_prefix`.
    op: &'static str,
    /// The key, or the prefix.
    key: &'a str,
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
        Self { op: change.kind().as_str(), key: change.key() }
    }
}
