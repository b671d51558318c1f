//! Policies. Their table has no triggers: each write carries its own touch.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use evenkeel::Dependencies;
use evenkeel_examples::{Failure, freshness};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_postgres::Error;

use crate::Service;
use crate::database::{Database, failure};
use crate::path::check_name;

#[derive(Serialize)]
pub struct Policy {
    name: String,
    enabled: bool,
}

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/policies/{name}", get(read).put(create))
        .route("/policies/{name}/enable", post(enable))
        .route("/policies/{name}/disable", post(disable))
}

pub async fn load(database: Arc<Database>, name: String, depends_on: Dependencies) -> Result<Option<Policy>, Error> {
    depends_on.key(key(&name));
    let row = database.connection().await?.query_opt("SELECT enabled FROM policies WHERE name = $1", &[&name]).await?;
    Ok(row.map(|row| Policy { name, enabled: row.get(0) }))
}

fn key(name: &str) -> String {
    format!("policies/{name}")
}

type Answer = Result<Json<Value>, Failure>;

async fn read(State(service): State<Arc<Service>>, Path(name): Path<String>, headers: HeaderMap) -> Answer {
    check_name(&name)?;
    let policy = service.policies.read(&name, freshness(&headers)?).await?;
    Ok(Json(json!(*policy.ok_or_else(|| Failure::not_found(format!("there is no policy {name:?}")))?)))
}

async fn create(State(service): State<Arc<Service>>, Path(name): Path<String>) -> Answer {
    let sql = "INSERT INTO policies (name) VALUES ($1) ON CONFLICT DO NOTHING";
    write(&service, &name, sql, "exists already").await
}

/// The condition is in the `UPDATE`. Two servers' caches can both say "disabled", and only one of them may win.
async fn enable(State(service): State<Arc<Service>>, Path(name): Path<String>) -> Answer {
    let sql = "UPDATE policies SET enabled = true WHERE name = $1 AND NOT enabled";
    write(&service, &name, sql, "is enabled already, or does not exist").await
}

async fn disable(State(service): State<Arc<Service>>, Path(name): Path<String>) -> Answer {
    let sql = "UPDATE policies SET enabled = false WHERE name = $1 AND enabled";
    write(&service, &name, sql, "is disabled already, or does not exist").await
}

/// Commits a conditional statement and its touch together, or neither.
async fn write(service: &Service, name: &str, sql: &str, refusal: &str) -> Answer {
    check_name(name)?;
    let touch = service.node.store().touch_sql(&key(name))?;
    let mut client = service.database.connection().await.map_err(failure)?;
    let transaction = client.transaction().await.map_err(failure)?;
    if transaction.execute(sql, &[&name]).await.map_err(failure)? == 0 {
        return Err(Failure::conflict(format!("the policy {name:?} {refusal}")));
    }
    transaction.batch_execute(&touch).await.map_err(failure)?;
    transaction.commit().await.map_err(failure)?;
    drop(client);
    Ok(service.written().await)
}
