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
    /// What to do about it: one of the library's error kinds, `not_found`, `unauthorized` or `forbidden`.
    pub kind: &'static str,
    /// The cause and the remedy, for people.
    detail: String,
    /// Whom a settle was still waiting for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<Blocker>,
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
        Self { r#type: "about:blank", title, status: status.as_u16(), kind, detail, blockers: Vec::new() }
    }

    /// A request that must be corrected, with a status that says more than 400 does.
    pub fn refused(status: StatusCode, detail: impl Into<String>) -> Self {
        Self::new(status, ErrorKind::Invalid.as_str(), detail)
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::refused(StatusCode::BAD_REQUEST, detail)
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
        Self { blockers: Blocker::all_of(&error), ..Self::new(status, error.kind().as_str(), error.to_string()) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
