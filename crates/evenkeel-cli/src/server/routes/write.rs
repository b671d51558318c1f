//! Writes. Each is one commit, which this node's reads show as soon as it is answered.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use evenkeel::{Commit, Version};

use crate::server::{App, AppState, Result, body, headers, preconditions, response, target};
use crate::wire::{CommitRequest, Committed};

/// Writes the body as one entry's value.
pub async fn put(State(app): AppState, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response> {
    let key = target::key(&uri)?;
    let commit = preconditions::for_write(&headers, &key)?.put(key, body::value(body).await?);
    let version = send(&app, &headers, commit).await?;
    Ok(response::tagged(version, committed(version)))
}

/// Deletes one entry, if there is one.
pub async fn delete(State(app): AppState, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let key = target::key(&uri)?;
    let commit = preconditions::for_write(&headers, &key)?.delete(key);
    send(&app, &headers, commit).await.map(committed)
}

/// Applies conditions and operations together, or not at all.
pub async fn commit(State(app): AppState, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    preconditions::refuse(&headers)?;
    let commit = body::json::<CommitRequest>(body).await?.try_into()?;
    send(&app, &headers, commit).await.map(committed)
}

async fn send(app: &App, request: &HeaderMap, mut commit: Commit) -> Result<Version> {
    if let Some(key) = headers::single(request, &headers::IDEMPOTENCY_KEY)? {
        commit = commit.idempotency_key(headers::unquoted(key));
    }
    Ok(app.node.commit(commit).await?)
}

fn committed(version: Version) -> Response {
    response::at_version(version, Json(Committed { version }))
}
