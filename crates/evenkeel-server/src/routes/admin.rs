//! What only a token that administers may ask.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::{Extension, Json};

use super::cluster::{bounded, wait_for};
use crate::access::{Caller, Who};
use crate::app::AppState;
use crate::wire::Problem;
use crate::wire::admin::{
    EvictRequest, Evicted, Findings, PruneRequest, Pruned, TrackedTables, Verdicts, VerifyRequest,
};
use crate::{Result, body, target};

/// Refuses the renewals of the members with a name.
#[utoipa::path(
    post, path = "/v1/evict", tag = "admin", request_body = EvictRequest,
    responses((status = 200, description = "How many there were.", body = Evicted))
)]
pub async fn evict(State(app): AppState, Extension(caller): Who, uri: Uri, body: Body) -> Result<Json<Evicted>> {
    check(&caller, &uri)?;
    let (EvictRequest { name }, _) = body::json(&app, body).await?;
    Ok(Json(Evicted { evicted: wait_for(&app, &caller, app.node.store().evict(&name)).await? }))
}

/// Forgets the deletes and touches that nodes catch up from.
#[utoipa::path(
    post, path = "/v1/prune", tag = "admin", request_body = PruneRequest,
    responses((status = 200, description = "How many commits that was.", body = Pruned))
)]
pub async fn prune(State(app): AppState, Extension(caller): Who, uri: Uri, body: Body) -> Result<Json<Pruned>> {
    check(&caller, &uri)?;
    let (PruneRequest { older_than_ms }, _) = body::json(&app, body).await?;
    let prune = app.node.store().prune(Duration::from_millis(older_than_ms));
    Ok(Json(Pruned { pruned: wait_for(&app, &caller, prune).await? }))
}

/// Compares every live member's mirror with the store.
#[utoipa::path(
    post, path = "/v1/verify", tag = "admin", request_body = VerifyRequest,
    responses((status = 200, description = "A verdict on each.", body = Verdicts))
)]
pub async fn verify(State(app): AppState, Extension(caller): Who, uri: Uri, body: Body) -> Result<Json<Verdicts>> {
    check(&caller, &uri)?;
    let (VerifyRequest { timeout }, _) = body::json(&app, body).await?;
    wait_for(&app, &caller, Verdicts::of(app.node.store(), bounded("timeout", &timeout)?)).await.map(Json)
}

/// Checks the tracked tables now. The token must also read everything.
#[utoipa::path(
    get, path = "/v1/tracking", tag = "admin",
    responses((status = 200, description = "The tables.", body = TrackedTables))
)]
pub async fn tracked(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Json<TrackedTables>> {
    check(&caller, &uri).and(caller.check_read(""))?;
    wait_for(&app, &caller, TrackedTables::of(app.node.store())).await.map(Json)
}

/// Checks the deployment as this server finds it. The token must also read everything.
#[utoipa::path(
    get, path = "/v1/doctor", tag = "admin",
    responses((status = 200, description = "What was found.", body = Findings))
)]
pub async fn doctor(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Json<Findings>> {
    check(&caller, &uri).and(caller.check_read(""))?;
    wait_for(&app, &caller, async { Ok::<_, Problem>(Findings::of(app.node.store()).await) }).await.map(Json)
}

pub(super) fn check(caller: &Caller, uri: &Uri) -> Result<()> {
    caller.check_admin().and(target::query(uri, []).map(drop))
}
