//! The HTTP API.
//!
//! Creating or dropping a graph settles, so the next request may go to any server. A schema change does not wait: it
//! answers with its version, which a client sends as `Evenkeel-Min-Version` to read that change anywhere.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use evenkeel::{Commit, ErrorKind, Node, Version};
use evenkeel_examples::{Failure, freshness};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::graphs::{Config, OpenGraphs, config_key};
use crate::name::Name;
use crate::schema::{self, Definition, Kind, Schema};

#[derive(Clone)]
pub struct App {
    pub node: Node,
    pub graphs: Arc<OpenGraphs>,
    pub settle_timeout: Duration,
}

pub fn router(app: App) -> Router {
    Router::new()
        .route("/graphs", get(list_open_graphs))
        .route("/graphs/{graph}", get(describe_graph).put(create_graph).delete(drop_graph))
        .route("/graphs/{graph}/schema", post(add_element))
        .route("/graphs/{graph}/schema/ids/{id}", get(element_by_id).delete(remove_element))
        .route("/graphs/{graph}/schema/{kind}/{name}", get(element_by_name))
        .with_state(app)
}

type Answer = Result<Json<Value>, Failure>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewGraph {
    volume: Name,
}

async fn create_graph(State(app): State<App>, Path(name): Path<Name>, Json(new): Json<NewGraph>) -> Answer {
    let key = config_key(&name);
    let config = Config { name: name.clone(), volume: new.volume, id: fastrand::u32(..) };
    let commit = Commit::new().if_absent(&key).put_json(&key, &config)?;
    // Opened before it is published, or every server would retry for ever a config that cannot work. Afterwards this
    // server's reconciler opens it as the others' do, so only reconcilers ever change what is open.
    let graph = app.graphs.open(&config).await.map_err(|error| Failure::invalid(error.to_string()))?;
    match app.node.commit(commit).await {
        Ok(version) => app.settle(version, &name, "created").await,
        // The commit may have been applied, so the file stays.
        Err(error) if error.kind() == ErrorKind::Indeterminate => Err(error.into()),
        Err(error) => {
            graph.discard().await;
            Err(on_conflict(error, Failure::conflict(format!("the graph {name} exists; choose another name"))))
        }
    }
}

async fn drop_graph(State(app): State<App>, Path(name): Path<Name>) -> Answer {
    let key = config_key(&name);
    let dropped = app.node.commit(Commit::new().if_present(&key).delete(&key).delete_prefix(schema::prefix(&name)));
    let missing = Failure::not_found(format!("there is no graph {name}"));
    app.settle(dropped.await.map_err(|error| on_conflict(error, missing))?, &name, "dropped").await
}

async fn list_open_graphs(State(app): State<App>) -> Answer {
    // A server that is cut off must not pass an old list for the present one.
    app.node.snapshot()?;
    Ok(Json(json!(app.graphs.configs())))
}

async fn describe_graph(State(app): State<App>, Path(name): Path<Name>, headers: HeaderMap) -> Answer {
    let snapshot = app.node.read(freshness(&headers)?).await?;
    let schema = Schema::of(&snapshot, &name)?;
    if !app.graphs.is_open(schema.config) {
        return Err(Failure::unavailable(format!("{name} is not open on this server yet; try again, or ask another")));
    }
    Ok(Json(json!({ "config": schema.config, "schema": schema.elements()? })))
}

async fn add_element(State(app): State<App>, Path(graph): Path<Name>, Json(definition): Json<Definition>) -> Answer {
    let (prefix, mut id) = (schema::prefix(&graph), 0);
    // Dropping the graph deletes this prefix, so that too makes the plan run again.
    let added = app.node.transact(&prefix, |snapshot| {
        let commit;
        (id, commit) = Schema::of(snapshot, &graph)?.add(&definition)?;
        Ok::<_, Failure>(commit)
    });
    let version = added.await?;
    Ok(Json(json!({ "id": id, "version": version })))
}

async fn remove_element(State(app): State<App>, Path((graph, id)): Path<(Name, u32)>) -> Answer {
    let version =
        app.node.transact(&schema::prefix(&graph), |snapshot| Schema::of(snapshot, &graph)?.remove(id)).await?;
    Ok(Json(json!({ "version": version })))
}

async fn element_by_id(State(app): State<App>, Path((graph, id)): Path<(Name, u32)>, headers: HeaderMap) -> Answer {
    let snapshot = app.node.read(freshness(&headers)?).await?;
    Ok(Json(json!(Schema::of(&snapshot, &graph)?.by_id(id)?)))
}

async fn element_by_name(State(app): State<App>, Path(path): Path<(Name, Kind, Name)>, headers: HeaderMap) -> Answer {
    let (graph, kind, name) = path;
    let snapshot = app.node.read(freshness(&headers)?).await?;
    Ok(Json(json!(Schema::of(&snapshot, &graph)?.by_name(kind, &name)?)))
}

impl App {
    /// Waits until every live server has opened or closed the graph.
    async fn settle(&self, version: Version, graph: &Name, done: &str) -> Answer {
        match self.node.settle(version).prefix(config_key(graph)).timeout(self.settle_timeout).await {
            Ok(_) => Ok(Json(json!({ "version": version }))),
            Err(error) => {
                let Failure(status, why) = error.into();
                Err(Failure(status, format!("{graph} was {done}, but not yet on every server: {why}")))
            }
        }
    }
}

fn on_conflict(error: evenkeel::Error, meaning: Failure) -> Failure {
    if error.kind() == ErrorKind::Conflict { meaning } else { error.into() }
}
