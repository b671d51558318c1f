//! Reading a request's body, within a bound.

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use evenkeel::Commit;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::Result;
use crate::wire::Problem;

/// Room for the largest commit in base64, with its conditions.
const MOST_JSON_BYTES: usize = 2 * Commit::MAX_BYTES;

pub async fn value(body: Body) -> Result<Vec<u8>> {
    read(body, Commit::MAX_VALUE_BYTES).await?.ok_or_else(Problem::value_too_large)
}

pub async fn json<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bytes = read(body, MOST_JSON_BYTES).await?.ok_or_else(|| {
        Problem::refused(StatusCode::PAYLOAD_TOO_LARGE, "the body is past the limit of 32 MiB of JSON; split it")
    })?;
    serde_json::from_slice(&bytes)
        .map_err(|cause| Problem::invalid(format!("the body is not the JSON that this route takes: {cause}")))
}

/// For a route whose every field is optional, so that it can be called with no body.
pub async fn json_or_default<T: DeserializeOwned + Default>(body: Body) -> Result<T> {
    if body.size_hint().exact() == Some(0) { Ok(T::default()) } else { json(body).await }
}

/// `None` as soon as the body is known to be past the limit.
async fn read(body: Body, limit: usize) -> Result<Option<Vec<u8>>> {
    if body.size_hint().lower() > limit as u64 {
        return Ok(None);
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|cause| Problem::invalid(format!("the body broke off ({cause}); send it again")))?;
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}
