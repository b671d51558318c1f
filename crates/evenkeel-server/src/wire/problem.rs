//! Failures, as users' programs see them.

use std::fmt;

use axum::http::StatusCode;
use evenkeel::ErrorKind;
use serde::Serialize;
use utoipa::ToSchema;

use super::Blocker;

/// A detail may repeat part of the request, which can be of any length.
const MOST_DETAIL_BYTES: usize = 2000;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: programs should go by `kind`.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    pub status: u16,
    /// What to do about it: one of the library's error kinds, `not_found`, `unauthorized`, `forbidden` or `session_ended`.
    pub kind: &'static str,
    /// The cause and the remedy, for people.
    detail: String,
    /// Whom a settle was still waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<Blocker>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_condition: Option<Box<FailedCondition>>,
}

/// The condition that stopped a commit.
#[derive(Debug, Serialize, ToSchema)]
struct FailedCondition {
    /// `absent`, `present`, `version`, `unchanged` or `fence`.
    kind: &'static str,
    /// Its key or prefix. Null for a fence.
    key: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, kind: &'static str, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        if detail.len() > MOST_DETAIL_BYTES {
            // The remedy is at the end, so it is the middle that goes.
            let kept = MOST_DETAIL_BYTES / 2;
            detail.replace_range(detail.floor_char_boundary(kept)..detail.ceil_char_boundary(detail.len() - kept), "…");
        }
        let title = status.canonical_reason().unwrap_or_default();
        let (status, blockers) = (status.as_u16(), Vec::new());
        Self { r#type: "about:blank", title, status, kind, detail, blockers, failed_condition: None }
    }

    /// A request that must be corrected, with a status that says more than 400 does.
    pub fn refused(status: StatusCode, detail: impl Into<String>) -> Self {
        Self::new(status, ErrorKind::Invalid.as_str(), detail)
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::refused(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unauthorized(detail: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    /// A settle's blockers name prefixes and keys, and so does its detail.
    pub(crate) fn within(mut self, may_read: impl Fn(&str) -> bool) -> Self {
        if self.blockers.iter_mut().map(|blocker| blocker.hide_unless(&may_read)).filter(|hid| *hid).count() > 0 {
            self.detail = "the version did not settle in time, for the members under blockers; wait longer, or see \
                           `evenkeel nodes` with a token that reads everything"
                .to_owned();
        }
        self
    }

    pub fn incompatible(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, ErrorKind::Incompatible.as_str(), detail)
    }

    /// A fault of the server's own.
    pub fn failed(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", cause.to_string())
    }

    pub fn with_detail(self, detail: &str) -> Self {
        Self { detail: detail.to_owned(), ..self }
    }

    pub fn value_too_large() -> Self {
        let detail = "the value is past the limit of 1 MiB; split it or store it elsewhere";
        Self::refused(StatusCode::PAYLOAD_TOO_LARGE, detail)
    }

    pub fn session_ended() -> Self {
        Self::new(StatusCode::GONE, "session_ended", "this session has ended, with its pins and claims; open another")
    }

    pub fn no_entry(key: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("{key:?} has no entry"))
    }
}

impl From<evenkeel::Error> for Problem {
    fn from(error: evenkeel::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid if error.is_too_large() => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::UnknownVersion => StatusCode::CONFLICT,
            ErrorKind::Conflict => StatusCode::PRECONDITION_FAILED,
            ErrorKind::Stale | ErrorKind::Unavailable | ErrorKind::Incompatible => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Timeout | ErrorKind::Indeterminate => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            blockers: Blocker::all_of(&error),
            failed_condition: error.failed_condition().map(|condition| Box::new(condition.clone().into())),
            ..Self::new(status, error.kind().as_str(), error.to_string())
        }
    }
}

impl From<evenkeel::FailedCondition> for FailedCondition {
    fn from(condition: evenkeel::FailedCondition) -> Self {
        let (kind, key) = match condition {
            evenkeel::FailedCondition::Absent(key) => ("absent", Some(key)),
            evenkeel::FailedCondition::Present(key) => ("present", Some(key)),
            evenkeel::FailedCondition::Version(key) => ("version", Some(key)),
            evenkeel::FailedCondition::Unchanged(prefix) => ("unchanged", Some(prefix)),
            _ => ("fence", None),
        };
        Self { kind, key }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
