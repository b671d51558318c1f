//! Which handler answers which request.

mod cluster;
mod health;
mod read;
mod write;

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, post};

use super::App;
use crate::wire::Problem;

pub fn all() -> Router<Arc<App>> {
    let entry = get(read::entry).put(write::put).delete(write::delete);
    Router::new()
        .route("/v1/entries/{*key}", entry.clone())
        // The wildcard does not match an empty key, which deserves a better answer than "no such route".
        .route("/v1/entries/", entry.clone())
        .route("/v1/entry", entry)
        .route("/v1/entries", get(read::list))
        .route("/v1/commit", post(write::commit))
        .route("/v1/changes", get(cluster::changes))
        .route("/v1/settle", post(cluster::settle))
        .route("/v1/nodes", get(cluster::nodes))
        .route("/v1/status", get(health::status))
        .route("/livez", get(health::live))
        .route("/readyz", get(health::ready))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
}

async fn wrong_method(method: Method) -> Problem {
    let detail = format!("this route does not take {method}; use a method from the Allow header");
    Problem::refused(StatusCode::METHOD_NOT_ALLOWED, detail)
}

/// Its kind is not `not_found`, so that a client with a wrong base URL does not take every key to be missing.
async fn no_route(uri: Uri) -> Problem {
    let detail = format!("there is no route {:?}; entries are under /v1/entries/", uri.path());
    Problem::refused(StatusCode::NOT_FOUND, detail)
}
