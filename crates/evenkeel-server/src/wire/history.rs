//! The history.

use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::{HistoryRetention, Version};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::changes::Change;

/// One page of the history, from the newest commit back.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Log {
    /// The head when it was read.
    #[schema(value_type = String)]
    pub version: Version,
    pub records: Vec<Record>,
    /// The revisions in this stretch of which nothing is known, newest first.
    pub gaps: Vec<Gap>,
    /// What to pass as `before` for the next page, or null on the last.
    pub next: Option<u64>,
}

/// Revisions that were pruned, or were written with history off or by release 0.1.0.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Gap {
    pub first: u64,
    pub last: u64,
}

/// One commit.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Record {
    #[schema(value_type = String)]
    pub version: Version,
    pub revision: u64,
    /// RFC 3339, in UTC.
    pub time: String,
    pub author: String,
    /// Empty if it has none, or if the commit reaches outside the token's scope.
    pub message: String,
    pub changes: Vec<Change<'static>>,
    /// False if the values that it replaced were too many or too large to keep.
    pub has_values: bool,
    /// Empty in a log.
    pub diffs: Vec<Diff>,
}

/// One entry, just before a commit and just after it.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct Diff {
    pub key: String,
    pub before: PastValue,
    pub after: PastValue,
}

/// What a key held.
#[derive(Deserialize, Serialize, ToSchema)]
pub struct PastValue {
    pub state: State,
    /// The value, where it is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The value, where it is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_base64: Option<String>,
}

/// `unknown` is a value that a gap hides.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Present,
    Absent,
    Purged,
    Unknown,
}

/// The body of `POST /v1/revert`.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "version""#)]
pub struct RevertRequest {
    /// The commit to undo.
    #[schema(value_type = String)]
    pub version: Version,
    /// A named token's name takes its place.
    pub author: Option<String>,
    /// By default it names the version.
    pub message: Option<String>,
}

/// The body of `POST /v1/purge`.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "key""#)]
pub struct PurgeRequest {
    pub key: String,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Purged {
    /// How many past values were removed.
    pub purged: u64,
}

/// How much history the namespace keeps. In a request, what is left out stays as it is.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with any of "max_age_ms" and "max_bytes""#)]
pub struct Retention {
    pub max_age_ms: Option<u64>,
    pub max_bytes: Option<u64>,
}

impl From<evenkeel::Log> for Log {
    fn from(log: evenkeel::Log) -> Self {
        Self {
            version: log.version,
            records: log.records.into_iter().map(Record::from).collect(),
            gaps: log.gaps.iter().map(|gap| Gap { first: *gap.start(), last: *gap.end() }).collect(),
            next: log.next,
        }
    }
}

impl From<evenkeel::Record> for Record {
    fn from(record: evenkeel::Record) -> Self {
        let change = |it: &evenkeel::Change| Change { op: it.kind().as_str().into(), key: it.key().to_owned().into() };
        let diff = |it: evenkeel::Diff| Diff { key: it.key, before: it.before.into(), after: it.after.into() };
        Self {
            version: record.version,
            revision: record.version.revision(),
            time: humantime::format_rfc3339_millis(record.time).to_string(),
            author: record.author,
            message: record.message,
            changes: record.changes.iter().map(change).collect(),
            has_values: record.has_values,
            diffs: record.diffs.into_iter().map(diff).collect(),
        }
    }
}

impl From<evenkeel::PastValue> for PastValue {
    fn from(past: evenkeel::PastValue) -> Self {
        let only = |state| Self { state, value: None, value_base64: None };
        match past {
            evenkeel::PastValue::Value(bytes) => match String::from_utf8(bytes) {
                Ok(text) => Self { value: Some(text), ..only(State::Present) },
                Err(other) => {
                    Self { value_base64: Some(BASE64_STANDARD.encode(other.as_bytes())), ..only(State::Present) }
                }
            },
            evenkeel::PastValue::Absent => only(State::Absent),
            evenkeel::PastValue::Purged => only(State::Purged),
            _ => only(State::Unknown),
        }
    }
}

impl RevertRequest {
    pub async fn plan(self, store: &evenkeel::Store) -> evenkeel::Result<evenkeel::Commit> {
        Ok(super::commit::noted(store.plan_revert(self.version).await?, self.author, self.message))
    }
}

impl Retention {
    /// Sets whichever limits it has, and returns both.
    pub async fn apply(self, store: &evenkeel::Store) -> evenkeel::Result<Self> {
        let mut limits: HistoryRetention = store.history_retention().await?;
        if self.max_age_ms.is_some() || self.max_bytes.is_some() {
            limits.max_age = self.max_age_ms.map_or(limits.max_age, std::time::Duration::from_millis);
            limits.max_bytes = self.max_bytes.unwrap_or(limits.max_bytes);
            store.set_history_retention(limits).await?;
        }
        Ok(Self { max_age_ms: limits.max_age.as_millis().try_into().ok(), max_bytes: Some(limits.max_bytes) })
    }
}
