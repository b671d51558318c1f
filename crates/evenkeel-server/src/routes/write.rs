//! Writes. Each is one commit, which this node's reads show as soon as it is answered.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use evenkeel::{Commit, Version};

use crate::app::{App, AppState};
use crate::wire::{CommitRequest, Committed};
use crate::{Result, body, headers, preconditions, response, target};

/// Writes the body as one entry's value.
#[utoipa::path(
    put, path = "/v1/entries/{*key}", tag = "write", operation_id = "put_entry",
    params(
        ("key" = String, Path, description = "The key. It may hold `/`."),
        ("If-Match" = Option<String>, Header, nullable = false, description = "The version that the entry must be at, or `*`."),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "`*`, if the entry must not exist."),
    ),
    request_body(content_type = "application/octet-stream", description = "The value: up to 1 MiB."),
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn put(State(app): AppState, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response> {
    let key = target::key(&uri)?;
    let commit = preconditions::for_write(&headers, &key)?;
    let (value, _in_memory) = body::value(&app, body).await?;
    let version = send(&app, &headers, commit.put(key, value)).await?;
    Ok(response::tagged(version, committed(version)))
}

/// Deletes one entry, if there is one.
#[utoipa::path(
    delete, path = "/v1/entries/{*key}", tag = "write", operation_id = "delete_entry",
    params(
        ("key" = String, Path, description = "The key. It may hold `/`."),
        ("If-Match" = Option<String>, Header, nullable = false, description = "The version that the entry must be at, or `*`."),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "`*`, if the entry must not exist."),
    ),
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn delete(State(app): AppState, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let key = target::key(&uri)?;
    let commit = preconditions::for_write(&headers, &key)?.delete(key);
    send(&app, &headers, commit).await.map(committed)
}

/// Applies conditions and operations together, or not at all.
#[utoipa::path(
    post, path = "/v1/commit", tag = "write", request_body = CommitRequest,
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn commit(State(app): AppState, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    preconditions::refuse(&headers)?;
    let (request, _in_memory) = body::json::<CommitRequest>(&app, body).await?;
    send(&app, &headers, request.try_into()?).await.map(committed)
}

async fn send(app: &App, request: &HeaderMap, mut commit: Commit) -> Result<Version> {
    if let Some(key) = headers::single(request, &headers::IDEMPOTENCY_KEY)? {
        commit = commit.idempotency_key(headers::unquoted(key));
    }
    let _waiting = app.bounds.writes.take(1)?;
    Ok(app.node.commit(commit).await?)
}

fn committed(version: Version) -> Response {
    response::at_version(version, Json(Committed { version }))
}
