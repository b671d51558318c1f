//! The body of `POST /v1/commit`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::{Commit, Version};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::Problem;

/// Conditions and operations, applied together or not at all.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object with "ops", and perhaps "if", "author" and "message""#)]
pub struct CommitRequest {
    #[serde(rename = "if", default = "Bounded::empty")]
    #[schema(value_type = Vec<Condition>, max_items = 1000)]
    conditions: Bounded<Condition>,
    #[schema(value_type = Vec<Operation>, min_items = 1, max_items = 1000)]
    ops: Bounded<Operation>,
    /// An attempt with the same `Idempotency-Key` got no answer. If this one is refused, that one never applies.
    #[serde(default)]
    in_doubt: bool,
    /// For the history. A named token's name takes its place.
    author: Option<String>,
    /// Why, for the history: up to 4,096 bytes.
    message: Option<String>,
}

/// Adds whichever of the two there is.
pub fn noted(commit: Commit, author: Option<String>, message: Option<String>) -> Commit {
    message.into_iter().fold(author.into_iter().fold(commit, Commit::author), Commit::message)
}

#[cfg(feature = "__cli")]
impl CommitRequest {
    /// The body that asks for a commit, which has no fence.
    pub fn json(commit: &Commit) -> serde_json::Value {
        use evenkeel::guest::{self, Condition as Test};
        use serde_json::json;

        let parts = guest::parts(commit);
        let conditions = parts.conditions.iter().map(|test| match test {
            Test::At(key, version) => json!({ "key": key, "version": version }),
            Test::Unchanged(prefix, since) => json!({ "prefix": prefix, "unchanged_since": since }),
            _ => json!({ "key": test.key(), "exists": matches!(test, Test::Present(_)) }),
        });
        let ops = parts.operations.iter().map(|(kind, key, value)| {
            let value = (*kind == evenkeel::ChangeKind::Put).then(|| BASE64_STANDARD.encode(value));
            json!({ "op": kind.as_str(), "key": key, "value_base64": value })
        });
        let author = parts.author.map_or_else(guest::own_author, str::to_owned);
        json!({ "if": Vec::from_iter(conditions), "ops": Vec::from_iter(ops), "author": author, "message": parts.message })
    }
}

impl TryFrom<CommitRequest> for Commit {
    type Error = Problem;

    fn try_from(request: CommitRequest) -> Result<Self, Problem> {
        let mut commit = noted(Self::new(), request.author, request.message);
        for (index, condition) in request.conditions.within_limit("conditions")?.into_iter().enumerate() {
            commit = condition.add_to(commit).map_err(|fault| Problem::invalid(format!("if[{index}] {fault}")))?;
        }
        for (index, operation) in request.ops.within_limit("operations")?.into_iter().enumerate() {
            commit = operation.add_to(commit).map_err(|fault| Problem::invalid(format!("ops[{index}] {fault}")))?;
        }
        Ok(if request.in_doubt { evenkeel::guest::in_doubt(commit) } else { commit })
    }
}

/// `key` with `version`, `key` with `exists`, or `prefix` with `unchanged_since`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a condition, which is an object")]
struct Condition {
    #[serde(default, deserialize_with = "not_null")]
    key: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    #[schema(value_type = Option<String>)]
    version: Option<Version>,
    #[serde(default, deserialize_with = "not_null")]
    exists: Option<bool>,
    #[serde(default, deserialize_with = "not_null")]
    prefix: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    #[schema(value_type = Option<String>)]
    unchanged_since: Option<Version>,
}

impl Condition {
    fn add_to(self, commit: Commit) -> Result<Commit, &'static str> {
        match (self.key, self.version, self.exists, self.prefix, self.unchanged_since) {
            (Some(key), Some(version), None, None, None) => Ok(commit.if_version(key, version)),
            (Some(key), None, Some(true), None, None) => Ok(commit.if_present(key)),
            (Some(key), None, Some(false), None, None) => Ok(commit.if_absent(key)),
            (None, None, None, Some(prefix), Some(since)) => Ok(commit.if_unchanged(prefix, since)),
            _ => Err("is not a condition; give key and version, key and exists, or prefix and unchanged_since"),
        }
    }
}

/// A put has one of `value` and `value_base64`. The others have neither.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an operation, which is an object")]
struct Operation {
    op: Op,
    /// The key, or the prefix.
    key: String,
    value: Option<String>,
    value_base64: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Put,
    Delete,
    DeletePrefix,
    Touch,
    TouchPrefix,
}

impl Operation {
    fn add_to(self, commit: Commit) -> Result<Commit, &'static str> {
        match (self.op, self.value, self.value_base64) {
            (Op::Put, Some(text), None) => Ok(commit.put(self.key, text)),
            (Op::Put, None, Some(encoded)) => match BASE64_STANDARD.decode(encoded) {
                Ok(bytes) => Ok(commit.put(self.key, bytes)),
                Err(_) => Err("has a malformed value_base64; use the standard alphabet, with padding"),
            },
            (Op::Put, ..) => Err("is a put; give it exactly one of value and value_base64"),
            (Op::Delete, None, None) => Ok(commit.delete(self.key)),
            (Op::DeletePrefix, None, None) => Ok(commit.delete_prefix(self.key)),
            (Op::Touch, None, None) => Ok(commit.touch(self.key)),
            (Op::TouchPrefix, None, None) => Ok(commit.touch_prefix(self.key)),
            _ => Err("has a value, which only a put takes; remove it"),
        }
    }
}

/// A null version is most likely a client's mistake, and must not turn into a weaker condition.
fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Items past the limit are only counted, since millions of empty objects would take far more memory than their text.
struct Bounded<T> {
    items: Vec<T>,
    count: usize,
}

impl<T> Bounded<T> {
    fn empty() -> Self {
        Self { items: Vec::new(), count: 0 }
    }

    fn within_limit(self, what: &str) -> Result<Vec<T>, Problem> {
        let Self { items, count } = self;
        if count > items.len() {
            return Err(Problem::invalid(format!("the commit has {count} {what}; the limit is 1,000, so split it")));
        }
        Ok(items)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bounded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::empty())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        loop {
            let has_another = if self.count < Commit::MAX_OPERATIONS {
                array.next_element()?.map(|item| self.items.push(item))
            } else {
                array.next_element::<IgnoredAny>()?.map(drop)
            };
            if has_another.is_none() {
                return Ok(self);
            }
            self.count += 1;
        }
    }
}
