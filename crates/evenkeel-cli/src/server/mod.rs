//! The HTTP API. `connections` owns the sockets and `routes` the handlers; the other modules each read one part of a
//! request, or write the response.

mod body;
mod connections;
mod freshness;
mod headers;
mod preconditions;
mod response;
mod routes;
mod target;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use evenkeel::Node;

pub use self::connections::serve;

/// Every route, answered by `node`.
pub fn router(node: Node) -> Router {
    routes::all().with_state(Arc::new(App { lease: node.status().lease, node }))
}

/// What the handlers share.
struct App {
    node: Node,
    lease: Duration,
}

type AppState = State<Arc<App>>;
type Result<T, E = crate::wire::Problem> = std::result::Result<T, E>;
