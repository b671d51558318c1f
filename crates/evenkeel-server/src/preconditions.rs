//! `If-Match` and `If-None-Match`. An entity tag is a version, and is accepted with or without its quotes.

use axum::http::header::{IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use evenkeel::{Commit, Entry, ErrorKind, Version};

use crate::wire::Problem;
use crate::{Result, headers};

/// A commit that holds a write's conditions on `key`, for the store to judge.
pub fn for_write(request: &HeaderMap, key: &str) -> Result<Commit> {
    match (headers::single(request, &IF_MATCH)?, headers::single(request, &IF_NONE_MATCH)?) {
        (None, None) => Ok(Commit::new()),
        (Some("*"), None) => Ok(Commit::new().if_present(key)),
        (Some(tag), None) => match headers::unquoted(tag).parse() {
            Ok(version) => Ok(Commit::new().if_version(key, version)),
            Err(cause) => Err(Problem::invalid(format!("If-Match on a write takes * or one version: {cause}"))),
        },
        (None, Some("*")) => Ok(Commit::new().if_absent(key)),
        (None, Some(_)) => Err(Problem::invalid("If-None-Match on a write takes only *; for a version, use If-Match")),
        (Some(_), Some(_)) => Err(Problem::invalid("a write takes If-Match or If-None-Match; send only one")),
    }
}

/// For a write that has no one key. Ignoring the headers would write what the client meant to guard.
pub fn refuse(request: &HeaderMap) -> Result<()> {
    if request.contains_key(IF_MATCH) || request.contains_key(IF_NONE_MATCH) {
        return Err(Problem::invalid(r#"this route takes no If-Match or If-None-Match; put conditions under "if""#));
    }
    Ok(())
}

/// Whether the reader holds this entry already. It is an error if the reader demands another version.
pub fn is_held(request: &HeaderMap, entry: &Entry) -> Result<bool> {
    let names_entry =
        |tag: &str| tag == "*" || headers::unquoted(tag).parse::<Version>().is_ok_and(|v| v == entry.version());
    let demanded = headers::items(request, &IF_MATCH)?;
    if !demanded.is_empty() && !demanded.into_iter().any(names_entry) {
        let detail = format!("{:?} is at version {}, which If-Match does not name", entry.key(), entry.version());
        return Err(Problem::new(StatusCode::PRECONDITION_FAILED, ErrorKind::Conflict.as_str(), detail));
    }
    // A proxy that compresses the value marks its tag as weak.
    Ok(headers::items(request, &IF_NONE_MATCH)?.into_iter().any(|tag| names_entry(tag.trim_start_matches("W/"))))
}
