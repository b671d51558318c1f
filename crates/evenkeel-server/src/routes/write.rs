//! Writes. Each is one commit, which this node's reads show as soon as it is answered.

use std::ops::ControlFlow;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_RANGE;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::{Extension, Json};
use evenkeel::{Commit, ErrorKind, Version};

use crate::access::{Caller, Who};
use crate::app::{App, AppState};
use crate::preconditions::Preconditions;
use crate::wire::{CommitRequest, Committed, Problem, noted};
use crate::{Result, body, headers, preconditions, response, target};

/// How often a write looks at an entry that keeps changing.
const MOST_LOOKS: usize = 16;

/// Writes the body as one entry's value.
#[utoipa::path(
    put, path = "/v1/entries/{*key}", tag = "write", operation_id = "put_entry",
    params(
        ("key" = String, Path, description = "The key. It may hold `/`."),
        ("author" = Option<String>, Query, description = "For the history. A named token's name takes its place."),
        ("message" = Option<String>, Query, description = "Why, for the history."),
        ("If-Match" = Option<String>, Header, nullable = false, description = "Versions, at one of which the entry must be, or `*`."),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "Versions that it must not be at, or `*` if it must not exist."),
    ),
    request_body(content_type = "application/octet-stream", description = "The value: up to 1 MiB."),
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn put(
    State(app): AppState,
    Extension(caller): Who,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let (key, [author, message]) = target::key_and_note(&uri)?;
    caller.check_write(&key)?;
    if headers.contains_key(CONTENT_RANGE) {
        return Err(Problem::invalid("a value is written whole; send all of it, with no Content-Range"));
    }
    let demands = Preconditions::for_write(&headers)?;
    let (value, _in_memory) = body::value(&app, body).await?;
    let version =
        send_if(&app, &caller, &headers, &key, demands, noted(Commit::new().put(&*key, value), author, message))
            .await?;
    Ok(response::tagged(version, committed(version)))
}

/// Deletes one entry, if there is one.
#[utoipa::path(
    delete, path = "/v1/entries/{*key}", tag = "write", operation_id = "delete_entry",
    params(
        ("key" = String, Path, description = "The key. It may hold `/`."),
        ("author" = Option<String>, Query, description = "For the history. A named token's name takes its place."),
        ("message" = Option<String>, Query, description = "Why, for the history."),
        ("If-Match" = Option<String>, Header, nullable = false, description = "Versions, at one of which the entry must be, or `*`."),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "Versions that it must not be at, or `*` if it must not exist."),
    ),
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn delete(State(app): AppState, Extension(caller): Who, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let (key, [author, message]) = target::key_and_note(&uri)?;
    caller.check_write(&key)?;
    let demands = Preconditions::for_write(&headers)?;
    send_if(&app, &caller, &headers, &key, demands, noted(Commit::new().delete(&*key), author, message))
        .await
        .map(committed)
}

/// Applies conditions and operations together, or not at all.
#[utoipa::path(
    post, path = "/v1/commit", tag = "write", request_body = CommitRequest,
    responses((status = 200, description = "The commit's version.", body = Committed))
)]
pub async fn commit(
    State(app): AppState,
    Extension(caller): Who,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    preconditions::refuse(&headers)?;
    let (request, _in_memory) = body::json::<CommitRequest>(&app, body).await?;
    send(&app, &caller, &headers, request.try_into()?).await.map(committed)
}

/// Where the store cannot judge the demands, they are judged here, and the write requires the entry to stay as it was.
async fn send_if(
    app: &App,
    caller: &Caller,
    request: &HeaderMap,
    key: &str,
    demands: Preconditions,
    write: Commit,
) -> Result<Version> {
    let write = match demands.add_to(write, key) {
        ControlFlow::Break(commit) => return send(app, caller, request, commit).await,
        ControlFlow::Continue(write) => write,
    };
    for _ in 0..MOST_LOOKS {
        let entry = {
            let _waiting = app.bounds.writes.take(1)?;
            app.node.store().get(key).await?
        };
        let is_allowed = demands.allow(entry.as_ref());
        let commit = match &entry {
            // It cannot apply, but it may have applied before under its idempotency key, which only the store can say.
            _ if !is_allowed => write.clone().if_present(key).if_absent(key),
            Some(entry) => write.clone().if_version(key, entry.version()),
            None => write.clone().if_absent(key),
        };
        match send(app, caller, request, commit).await {
            Err(problem) if problem.kind == ErrorKind::Conflict.as_str() && is_allowed => {}
            Err(problem) if problem.kind == ErrorKind::Conflict.as_str() => {
                let state = entry.map_or("has no entry".to_owned(), |it| format!("is at version {}", it.version()));
                return Err(preconditions::failed(format!(
                    "{key:?} {state}, which If-Match or If-None-Match rules out; nothing was written, so read again \
                     and decide again"
                )));
            }
            result => return result,
        }
    }
    Err(preconditions::failed(format!(
        "{key:?} kept changing, or the idempotency key is used up; nothing was written, so decide again, with a new key"
    )))
}

pub(super) async fn send(app: &App, caller: &Caller, request: &HeaderMap, commit: Commit) -> Result<Version> {
    let commit = with_idempotency_key(request, caller.sign(commit)?)?;
    let _waiting = app.bounds.writes.take(1)?;
    Ok(app.node.commit(commit).await?)
}

pub(super) fn with_idempotency_key(request: &HeaderMap, commit: Commit) -> Result<Commit> {
    let key = headers::single(request, &headers::IDEMPOTENCY_KEY)?;
    Ok(key.into_iter().fold(commit, |commit, key| commit.idempotency_key(headers::unquoted(key))))
}

pub(super) fn committed(version: Version) -> Response {
    response::at_version(version, Json(Committed { version }))
}
