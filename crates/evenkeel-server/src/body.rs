//! Reading a request's body, within bounds on its size, its time and the memory of all bodies together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use evenkeel::Commit;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::Result;
use crate::app::App;
use crate::bounds::{Share, aside_if_heavy};
use crate::wire::Problem;

/// Room for the largest commit in base64, with its conditions.
const MOST_JSON_BYTES: usize = 2 * Commit::MAX_BYTES;
const BODY_WAIT: Duration = Duration::from_secs(30);

/// Keep the share for as long as what was read is in memory.
pub async fn value(app: &App, body: Body) -> Result<(Vec<u8>, Share)> {
    read(app, body, Commit::MAX_VALUE_BYTES).await?.ok_or_else(Problem::value_too_large)
}

/// No body reads as an object with no fields.
pub async fn json<T: DeserializeOwned + Send + 'static>(app: &App, body: Body) -> Result<(T, Share)> {
    let (bytes, share) = read(app, body, MOST_JSON_BYTES).await?.ok_or_else(|| {
        Problem::refused(StatusCode::PAYLOAD_TOO_LARGE, "the body is past the limit of 32 MiB of JSON; split it")
    })?;
    aside_if_heavy(bytes.len(), move || match serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }) {
        Ok(request) => Ok((request, share)),
        Err(cause) => Err(Problem::invalid(format!(
            "the body is not the JSON that this route takes: {:.1000}",
            cause.to_string()
        ))),
    })
    .await
}

/// `None` as soon as the body is known to be past the limit. Only bytes that have arrived count against the bound.
async fn read(app: &App, body: Body, limit: usize) -> Result<Option<(Vec<u8>, Share)>> {
    if body.size_hint().lower() > limit as u64 {
        return Ok(None);
    }
    let too_slow = |_| Problem::refused(StatusCode::REQUEST_TIMEOUT, "the body took over 30s to arrive; send it again");
    let (deadline, bound) = (Instant::now() + BODY_WAIT, &app.bounds.request_bytes);
    let (mut chunks, mut bytes, mut share) = (body.into_data_stream(), Vec::new(), bound.take(0)?);
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|cause| Problem::invalid(format!("the body broke off ({cause}); send it again")))?;
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        share.merge(bound.take(chunk.len())?);
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some((bytes, share)))
}
