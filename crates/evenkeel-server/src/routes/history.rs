//! The history, which is read from the store.

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::{Extension, Json};
use evenkeel::{PastValue, Version, guest};

use super::admin;
use super::cluster::wait_for;
use super::write::{committed, send};
use crate::access::{Caller, Who};
use crate::app::{App, AppState};
use crate::response::json_bytes;
use crate::wire::history::{self, Log, PurgeRequest, Purged, Record, Retention, RevertRequest};
use crate::wire::{Committed, Problem};
use crate::{Result, body, preconditions, response, target};

const DEFAULT_LIMIT: usize = 100;

/// The commits that changed or touched anything under a prefix, from the newest back.
#[utoipa::path(
    get, path = "/v1/log", tag = "history",
    params(
        ("prefix" = Option<String>, Query, description = "What the keys begin with."),
        ("before" = Option<u64>, Query, description = "The last page's `next`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "The default is 100."),
    ),
    responses((status = 200, description = "A page, with no diffs.", body = Log))
)]
pub async fn log(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Response> {
    let [prefix, before, limit] = target::query(&uri, ["prefix", "before", "limit"])?;
    let (prefix, (before, limit)) = (prefix.unwrap_or_default(), paging(before, limit)?);
    let visible = caller.visible(&prefix)?;
    page(&app, &caller, wait_for(&app, &caller, guest::log(app.node.store(), &visible, before, limit)).await?).await
}

/// The commits that wrote or deleted one key, each with the diff of that key.
#[utoipa::path(
    get, path = "/v1/history", tag = "history",
    params(
        ("key" = String, Query, description = "The key."),
        ("before" = Option<u64>, Query, description = "The last page's `next`."),
        ("limit" = Option<u32>, Query, minimum = 1, maximum = 1000, description = "The default is 100."),
    ),
    responses((status = 200, description = "A page, which stops early past 16 MiB.", body = Log))
)]
pub async fn history(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Response> {
    let [key, before, limit] = target::query(&uri, ["key", "before", "limit"])?;
    let (key, (before, limit)) = (target::required_key(key)?, paging(before, limit)?);
    caller.check_read(&key)?;
    page(&app, &caller, wait_for(&app, &caller, app.node.store().history(&key, before, limit)).await?).await
}

/// One commit, with a diff of each entry that it wrote or deleted.
#[utoipa::path(
    get, path = "/v1/commits/{version}", tag = "history",
    responses((status = 200, description = "The commit.", body = Record))
)]
pub async fn show(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    let mut record = wait_for(&app, &caller, app.node.store().show(version(&uri)?)).await?;
    narrow(&caller, &mut record);
    if record.changes.is_empty() {
        caller.check_read("")?;
    }
    response::list(&app, bytes(&record), move || serde_json::to_vec(&Record::from(record))).await
}

/// What a key held at a version.
#[utoipa::path(
    get, path = "/v1/commits/{version}/entry", tag = "history",
    params(("key" = String, Query, description = "The key.")),
    responses((status = 200, description = "A value that is present or absent.", body = history::PastValue))
)]
pub async fn get_at(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Response> {
    let [key] = target::query(&uri, ["key"])?;
    let key = target::required_key(key)?;
    caller.check_read(&key)?;
    let value = wait_for(&app, &caller, app.node.store().get_at(&key, version(&uri)?)).await?;
    let (estimate, past) = (value.as_deref().map_or(0, json_bytes), value.map_or(PastValue::Absent, PastValue::Value));
    response::list(&app, estimate, move || serde_json::to_vec(&history::PastValue::from(past))).await
}

/// Puts back all that a commit replaced, in one commit, unless any of it has changed since.
#[utoipa::path(
    post, path = "/v1/revert", tag = "history", request_body = RevertRequest,
    responses((status = 200, description = "The new commit's version.", body = Committed))
)]
pub async fn revert(
    State(app): AppState,
    Extension(caller): Who,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let [] = target::query(&uri, [])?;
    preconditions::refuse(&headers)?;
    let ((request, _), store) = (body::json::<RevertRequest>(&app, body).await?, app.node.store());
    let plan = async {
        // A refusal of the plan names keys, so the scope is judged first.
        if !caller.may_write("") {
            store.show(request.version).await?.diffs.iter().try_for_each(|diff| caller.check_write(&diff.key))?;
        }
        Ok::<_, Problem>(request.plan(store).await?)
    };
    send(&app, &caller, &headers, wait_for(&app, &caller, plan).await?).await.map(committed)
}

/// Removes every past value of a key from the history.
#[utoipa::path(
    post, path = "/v1/purge", tag = "admin", request_body = PurgeRequest,
    responses((status = 200, description = "How many there were.", body = Purged))
)]
pub async fn purge(State(app): AppState, Extension(caller): Who, uri: Uri, body: Body) -> Result<Json<Purged>> {
    admin::check(&caller, &uri)?;
    let (PurgeRequest { key }, _) = body::json(&app, body).await?;
    caller.check_write(&key)?;
    Ok(Json(Purged { purged: wait_for(&app, &caller, app.node.store().purge(&key)).await? }))
}

/// How much history the namespace keeps.
#[utoipa::path(
    get, path = "/v1/retention", tag = "history",
    responses((status = 200, description = "The limits.", body = Retention))
)]
pub async fn retention(State(app): AppState, Extension(caller): Who, uri: Uri) -> Result<Json<Retention>> {
    let [] = target::query(&uri, [])?;
    wait_for(&app, &caller, Retention { max_age_ms: None, max_bytes: None }.apply(app.node.store())).await.map(Json)
}

/// Sets that for the whole cluster, and prunes to it.
#[utoipa::path(
    put, path = "/v1/retention", tag = "admin", request_body = Retention,
    responses((status = 200, description = "The limits.", body = Retention))
)]
pub async fn set_retention(
    State(app): AppState,
    Extension(caller): Who,
    uri: Uri,
    body: Body,
) -> Result<Json<Retention>> {
    admin::check(&caller, &uri)?;
    let (request, _) = body::json::<Retention>(&app, body).await?;
    wait_for(&app, &caller, request.apply(app.node.store())).await.map(Json)
}

async fn page(app: &App, caller: &Caller, mut log: evenkeel::Log) -> Result<Response> {
    log.records.iter_mut().for_each(|record| narrow(caller, record));
    let (version, estimate) = (log.version, log.records.iter().map(bytes).sum());
    Ok(response::at_version(version, response::list(app, estimate, move || serde_json::to_vec(&Log::from(log))).await?))
}

fn narrow(caller: &Caller, record: &mut evenkeel::Record) {
    // A message may speak of any part of its commit.
    if !record.changes.iter().all(|change| caller.may_read(change.key())) {
        record.message.clear();
    }
    guest::narrow(&mut record.changes, &caller.rights.read);
    record.diffs.retain(|diff| caller.may_read(&diff.key));
}

fn bytes(record: &evenkeel::Record) -> usize {
    let value = |past: &PastValue| if let PastValue::Value(bytes) = past { json_bytes(bytes) } else { 0 };
    let diffs = record.diffs.iter().map(|diff| diff.key.len() + value(&diff.before) + value(&diff.after));
    response::list_bytes(record.changes.iter().map(|it| it.key().len()).chain(diffs).chain([record.message.len()]))
}

fn version(uri: &Uri) -> Result<Version> {
    Ok(uri.path().split('/').nth(3).unwrap_or_default().parse()?)
}

fn paging(before: Option<String>, limit: Option<String>) -> Result<(Option<u64>, usize)> {
    let refuse = |_| Problem::invalid("before and limit are numbers; give the last page's next, and 1 to 1,000");
    let before = before.map(|before| before.parse()).transpose().map_err(refuse)?;
    Ok((before, limit.map_or(Ok(DEFAULT_LIMIT), |limit| limit.parse()).map_err(refuse)?))
}
