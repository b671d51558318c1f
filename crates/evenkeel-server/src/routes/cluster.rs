//! The routes that wait: for a change, or for the other members.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Response;
use axum::{Extension, Json};
use evenkeel::{ErrorKind, Version, guest};

use crate::access::{Caller, Who};
use crate::app::{App, AppState};
use crate::duration::duration;
use crate::wire::{Changes, Committed, Left, Nodes, Problem, SettleRequest};
use crate::{Result, body, freshness, preconditions, response, target};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// What changed since a version. It waits for a change for as long as `wait` says.
#[utoipa::path(
    get, path = "/v1/changes", tag = "cluster",
    params(
        ("since" = Option<String>, Query, description = "The version that the caller holds."),
        ("prefix" = Option<String>, Query, description = "What the keys begin with."),
        ("wait" = Option<String>, Query, description = "A duration such as `20s`, up to `10m`."),
        ("follower" = Option<String>, Query, description = "A name, which makes `since` a pin."),
    ),
    responses((status = 200, description = "The changes, or a reset.", body = Changes))
)]
pub async fn changes(State(app): AppState, Extension(caller): Who, uri: Uri, headers: HeaderMap) -> Result<Response> {
    let [since, prefix, wait, follower] = target::query(&uri, ["since", "prefix", "wait", "follower"])?;
    let since = since.filter(|since| !since.is_empty()).map(|since| since.parse::<Version>()).transpose()?;
    let prefix = prefix.unwrap_or_default();
    caller.visible(&prefix)?;
    let mut request = app.node.changes(prefix).since(since);
    if let Some(wait) = wait.filter(|wait| !wait.is_empty()) {
        request = request.wait(bounded("wait", &wait)?);
    }
    if let Some(name) = follower {
        request = request.follower(caller.follower(name)?);
    }
    let ask = async {
        if freshness::is_asked_for(&headers) {
            // The answer is never older than this snapshot.
            freshness::snapshot(&app, &headers).await?;
        }
        Ok::<_, Problem>(request.await?)
    };
    let mut answer = wait_for(&app, &caller, ask).await?;
    guest::narrow(&mut answer.changes, &caller.rights.read);
    let items = answer.changes.iter().map(|change| response::json_bytes(change.key().as_bytes()));
    let (version, estimate) = (answer.version, response::list_bytes(items));
    let list = response::list(&app, estimate, move || serde_json::to_vec(&Changes::from(&answer))).await?;
    Ok(response::at_version(version, list))
}

/// Says that a named follower has dropped its copy, so that no settle waits for it.
#[utoipa::path(
    delete, path = "/v1/changes", tag = "cluster",
    params(
        ("follower" = String, Query, description = "The name that it followed under."),
        ("prefix" = Option<String>, Query, description = "The prefix that it followed."),
    ),
    responses((status = 200, description = "Whether its pin has gone.", body = Left))
)]
pub async fn leave(State(app): AppState, Extension(caller): Who, uri: Uri, headers: HeaderMap) -> Result<Json<Left>> {
    let [follower, prefix] = target::query(&uri, ["follower", "prefix"])?;
    preconditions::refuse(&headers)?;
    let name = follower.ok_or_else(|| Problem::invalid("the query has no follower; add ?follower=NAME"))?;
    Ok(Json(Left { left: app.node.changes(prefix.unwrap_or_default()).follower(caller.follower(name)?).leave()? }))
}

/// Waits until every member has a version.
#[utoipa::path(
    post, path = "/v1/settle", tag = "cluster", request_body = SettleRequest,
    responses((status = 200, description = "The version that has settled.", body = Committed))
)]
pub async fn settle(
    State(app): AppState,
    Extension(caller): Who,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Committed>> {
    let [] = target::query(&uri, [])?;
    preconditions::refuse(&headers)?;
    let (request, _) = body::json::<SettleRequest>(&app, body).await?;
    let mut settle = app.node.store().settle(request.version).prefix(request.prefix);
    if let Some(timeout) = request.timeout {
        settle = settle.timeout(bounded("timeout", &timeout)?);
    }
    let settled = wait_for(&app, &caller, settle).await;
    Ok(Json(Committed { version: settled.map_err(|problem| problem.within(|key| caller.may_read(key)))? }))
}

/// Every member, from the store.
#[utoipa::path(
    get, path = "/v1/nodes", tag = "cluster",
    responses((status = 200, description = "The members.", body = Nodes))
)]
pub async fn nodes(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Json<Nodes>> {
    let [] = target::query(&uri, [])?;
    let members = wait_for(&app, &caller, app.node.store().members()).await?;
    Ok(Json(Nodes::from(members).within(|key| caller.may_read(key))))
}

/// Waits within the bound on such requests, and not past the server's stop or the token's revocation.
pub(super) async fn wait_for<T, E: Into<Problem>>(
    app: &App,
    caller: &Caller,
    answer: impl IntoFuture<Output = std::result::Result<T, E>>,
) -> Result<T> {
    let _waiting = app.bounds.waits.take(1)?;
    tokio::select! {
        biased;
        () = app.gate.revoked(caller) => {
            Err(Problem::unauthorized("this token has been revoked, or its rights have changed; ask again, or get a new one"))
        }
        answer = answer.into_future() => answer.map_err(Into::into),
        () = app.shutdown.clone() => {
            let detail = "this server is stopping; ask another";
            Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, ErrorKind::Unavailable.as_str(), detail))
        }
    }
}

pub(super) fn bounded(name: &str, text: &str) -> Result<Duration> {
    match duration(text) {
        Ok(wait) if wait <= LONGEST_WAIT => Ok(wait),
        Ok(_) => Err(Problem::invalid(format!("{name} is past the limit of 10m; ask again when it ends"))),
        Err(remedy) => Err(Problem::invalid(format!("{name} is not a duration; {remedy}"))),
    }
}
