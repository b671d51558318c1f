//! How this node is doing.

use axum::extract::{OriginalUri, Request, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use evenkeel::Freshness;

use crate::access::Who;
use crate::app::AppState;
use crate::wire::{Health, Status};
use crate::{Result, freshness, response, target};

/// Succeeds while the process works, whatever the store does.
#[utoipa::path(
    get, path = "/livez", tag = "node",
    responses((status = 200, description = "The process works.", body = Health))
)]
pub async fn live(uri: Uri) -> Result<Json<Health>> {
    let [] = target::query(&uri, [])?;
    Ok(Json(Health { status: "live" }))
}

/// Succeeds if a read with the same freshness headers would, and fails as that read would.
#[utoipa::path(
    get, path = "/readyz", tag = "read",
    responses((status = 200, description = "The node is ready.", body = Health))
)]
pub async fn ready(State(app): AppState, request: Request) -> Result<Response> {
    let [] = target::query(request.uri(), [])?;
    let is_stranger = app.gate.caller(&request).is_err();
    let (request, _) = request.into_parts();
    match freshness::snapshot(&app, &request.headers).await {
        Ok(snapshot) => Ok(response::at_version(snapshot.version(), Json(Health { status: "ready" }))),
        // The cause can name the store's hosts and repeat its messages.
        Err(problem) if is_stranger && problem.status >= 500 => {
            Err(problem.with_detail("this node is not ready; /v1/status says why"))
        }
        Err(problem) => Err(problem),
    }
}

/// Describes this node, without asking the store.
#[utoipa::path(
    get, path = "/v1/status", tag = "node",
    responses((status = 200, description = "The status.", body = Status))
)]
pub async fn status(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Json<Status>> {
    let [] = target::query(&uri, [])?;
    let mut in_scope = None;
    if !caller.may_read("") {
        let (held, parts) = (app.node.read(Freshness::Any).await?, caller.visible("").unwrap_or_default());
        in_scope = Some(parts.iter().map(|part| held.list(part).count()).sum());
    }
    Ok(Json(Status::new(&app.node, |key| caller.may_read(key), in_scope)))
}

/// Metrics, for Prometheus.
#[utoipa::path(
    get, path = "/metrics", tag = "node",
    responses((status = 200, description = "The text format.", body = String, content_type = "text/plain"))
)]
pub async fn metrics(State(app): AppState, Extension(caller): Who) -> Result<impl IntoResponse> {
    // They count the whole namespace.
    caller.check_read("").or_else(|_| caller.check_admin())?;
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    metrics::gauge!("evenkeel_server_tasks").set(tasks as f64);
    let text = app.metrics.as_ref().map(|render| render()).unwrap_or_default();
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

/// This API's spec.
#[utoipa::path(
    get, path = "/openapi.json", tag = "node",
    responses((status = 200, description = "An OpenAPI document.", body = Object))
)]
pub async fn spec(State(app): AppState, OriginalUri(uri): OriginalUri) -> Response {
    let mut spec = app.spec.clone();
    if let Some(mount) = uri.path().strip_suffix("/openapi.json").filter(|mount| !mount.is_empty()) {
        spec["servers"][0]["url"] = mount.into();
    }
    Json(spec).into_response()
}
