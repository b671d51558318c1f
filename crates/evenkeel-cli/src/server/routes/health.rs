//! How this node is doing.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use crate::server::{AppState, Result, freshness, response, target};
use crate::wire::{Health, Status};

/// Succeeds while the process works, whatever the store does.
pub async fn live(uri: Uri) -> Result<Json<Health>> {
    let [] = target::query(&uri, [])?;
    Ok(Json(Health { status: "live" }))
}

/// Succeeds if a read with the same freshness headers would, and fails as that read would.
pub async fn ready(State(app): AppState, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    let version = freshness::snapshot(&app, &headers).await?.version();
    Ok(response::at_version(version, Json(Health { status: "ready" })))
}

/// Describes this node, without asking the store.
pub async fn status(State(app): AppState, uri: Uri) -> Result<Json<Status>> {
    let [] = target::query(&uri, [])?;
    Ok(Json(Status::from(&app.node)))
}
