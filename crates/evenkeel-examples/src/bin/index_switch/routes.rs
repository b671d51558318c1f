//! The HTTP interface.

use axum::extract::{self, Path};
use axum::http::StatusCode;
use axum::routing::{delete, get, put};
use axum::{Json, Router};
use evenkeel::{Freshness, Snapshot};
use evenkeel_examples::Failure;
use serde_json::{Value, json};

use crate::index::{self, Found, STATE, State};
use crate::{App, queue};

type Shared = extract::State<App>;

pub fn routes(app: App) -> Router {
    Router::new()
        .route("/people/{id}/{city}", put(put_person))
        .route("/people/{id}", delete(delete_person))
        .route("/cities/{city}", get(find))
        .route("/index", get(describe))
        .route("/index/{goal}", put(switch))
        .route("/queue/{partitions}", put(repartition))
        .with_state(app)
}

async fn put_person(app: Shared, Path((id, city)): Path<(i64, String)>) -> Result<(), Failure> {
    check_city(&city)?;
    app.write(id, Some(city)).await.map_err(failure)
}

async fn delete_person(app: Shared, Path(id): Path<i64>) -> Result<(), Failure> {
    app.write(id, None).await.map_err(failure)
}

async fn find(app: Shared, Path(city): Path<String>) -> Result<Json<Found>, Failure> {
    check_city(&city)?;
    app.find(&city).await.map(Json).map_err(failure)
}

async fn describe(app: Shared) -> Result<Json<Value>, Failure> {
    let switch = app.node.store().staged(STATE).await?.map(|progress| {
        json!({ "states": progress.states(), "is_turning_back": progress.is_turning_back(), "error": progress.error() })
    });
    let snapshot = app.node.read(Freshness::Latest).await?;
    let state = State::of(snapshot.try_get(STATE)?).map_err(failure)?;
    Ok(Json(json!({ "state": state, "switch": switch, "partitions": partitions(&snapshot)? })))
}

async fn switch(app: Shared, Path(goal): Path<String>) -> Result<StatusCode, Failure> {
    let goal = match goal.as_str() {
        "absent" => State::Absent,
        "sync" => State::Sync,
        "queued" => State::Queued,
        _ => return Err(Failure::invalid("the index can be switched to absent, sync or queued")),
    };
    app.switch_to(goal).await.map_err(failure)?;
    Ok(StatusCode::ACCEPTED)
}

async fn repartition(app: Shared, Path(count): Path<i32>) -> Result<(), Failure> {
    if !(1..=queue::BUCKETS).contains(&count) {
        return Err(Failure::invalid(format!("the queue has 1 to {} partitions", queue::BUCKETS)));
    }
    let plan = |snapshot: &Snapshot| {
        if partitions(snapshot)?.is_empty() {
            return Err(Failure::conflict("there is no queue yet; switch the index to queued first"));
        }
        Ok(queue::partition(count)?)
    };
    app.node.transact(index::PREFIX, plan).await.map(drop)
}

fn partitions(snapshot: &Snapshot) -> evenkeel::Result<Vec<&str>> {
    Ok(snapshot.try_list(queue::PARTITIONS)?.map(|entry| &entry.key()[queue::PARTITIONS.len()..]).collect())
}

/// A city that the table takes and the index refuses would hold up a backfill for ever.
fn check_city(city: &str) -> Result<(), Failure> {
    if city.len() > 200 || city.contains('\0') {
        return Err(Failure::invalid("a city has at most 200 bytes, and no NUL"));
    }
    Ok(())
}

fn failure(error: anyhow::Error) -> Failure {
    error.downcast::<evenkeel::Error>().map_or_else(|error| Failure::unavailable(format!("{error:#}")), Failure::from)
}
