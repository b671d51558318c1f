//! The routes that wait: for a change, or for the other members.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use evenkeel::Version;

use crate::arguments::duration;
use crate::server::{AppState, Result, body, response, target};
use crate::wire::{Changes, Committed, Nodes, Problem, SettleRequest};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// What changed since a version. It waits for a change for as long as `wait` says.
pub async fn changes(State(app): AppState, uri: Uri) -> Result<Response> {
    let [since, prefix, wait, follower] = target::query(&uri, ["since", "prefix", "wait", "follower"])?;
    let since = since.filter(|since| !since.is_empty()).map(|since| since.parse::<Version>()).transpose()?;
    let mut request = app.node.changes(prefix.unwrap_or_default()).since(since);
    if let Some(wait) = wait.filter(|wait| !wait.is_empty()) {
        request = request.wait(bounded("wait", &wait)?);
    }
    if let Some(name) = follower {
        request = request.follower(name);
    }
    let answer = request.await?;
    Ok(response::at_version(answer.version, Json(Changes::from(&answer))))
}

/// Waits until every member has a version.
pub async fn settle(State(app): AppState, uri: Uri, body: Body) -> Result<Json<Committed>> {
    let [] = target::query(&uri, [])?;
    let request: SettleRequest = body::json_or_default(body).await?;
    let mut settle = app.node.store().settle(request.version).prefix(request.prefix);
    if let Some(timeout) = request.timeout {
        settle = settle.timeout(bounded("timeout", &timeout)?);
    }
    Ok(Json(Committed { version: settle.await? }))
}

/// Every member, from the store.
pub async fn nodes(State(app): AppState, uri: Uri) -> Result<Json<Nodes>> {
    let [] = target::query(&uri, [])?;
    Ok(Json(app.node.store().members().await?.into()))
}

fn bounded(name: &str, text: &str) -> Result<Duration> {
    match duration(text) {
        Ok(wait) if wait <= LONGEST_WAIT => Ok(wait),
        Ok(_) => Err(Problem::invalid(format!("{name} is past the limit of 10m; ask again when it ends"))),
        Err(remedy) => Err(Problem::invalid(format!("{name} is not a duration; {remedy}"))),
    }
}
