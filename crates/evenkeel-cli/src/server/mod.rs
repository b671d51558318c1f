//! The HTTP API. `connections` owns the sockets, `access` and `bounds` decide what is let in, and `routes` has the
//! handlers. The other modules each read one part of a request, or write the response.

mod access;
mod body;
mod bounds;
mod connections;
mod freshness;
mod headers;
mod openapi;
mod preconditions;
mod response;
mod routes;
mod target;
pub mod telemetry;
pub mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use evenkeel::Node;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

pub use self::access::{Access, Token};
use self::bounds::Bounds;
use self::connections::Service;

/// How the server meets its clients.
pub struct Settings {
    pub access: Access,
    pub tls: Option<TlsAcceptor>,
    pub max_connections: usize,
    pub metrics: PrometheusHandle,
}

/// Answers every route from `node`, until `stop`.
pub async fn serve(listener: TcpListener, node: Node, settings: Settings, stop: impl Future<Output = ()>) {
    let Settings { access, tls, max_connections, metrics } = settings;
    let (routes, spec) = routes::all();
    let app = Arc::new(App {
        lease: node.status().lease,
        node,
        access,
        bounds: Bounds::new(max_connections),
        metrics,
        spec: openapi::complete(&spec),
        stopping: watch::Sender::new(false),
    });
    let router = routes.layer(from_fn_with_state(app.clone(), admit)).with_state(app.clone());
    let refusal = router.clone().layer(from_fn_with_state(max_connections, refuse));
    let service = Service { router, tls, stopping: app.stopping.clone() };
    connections::serve(listener, service, max_connections, refusal, stop).await;
}

/// What the handlers share.
struct App {
    node: Node,
    lease: Duration,
    access: Access,
    bounds: Bounds,
    metrics: PrometheusHandle,
    spec: serde_json::Value,
    stopping: watch::Sender<bool>,
}

type AppState = State<Arc<App>>;
type Result<T, E = crate::wire::Problem> = std::result::Result<T, E>;

async fn admit(State(app): AppState, request: Request, next: Next) -> Response {
    let has_body = !request.body().is_end_stream();
    let response = match app.access.check(&request) {
        Ok(()) => match next.run(request).await {
            // The body may be unread, and then the connection ends. A client that is not told would use it again.
            refusal if has_body && matches!(refusal.status().as_u16(), 400..=408 | 413 | 503) => closing(refusal),
            response => response,
        },
        // A caller who may do nothing must not keep one of the connections.
        Err(problem) => closing(problem),
    };
    match response.status().as_u16() {
        ..400 => metrics::counter!("evenkeel_server_responses_total", "class" => "ok"),
        400..500 => metrics::counter!("evenkeel_server_responses_total", "class" => "client_error"),
        _ => metrics::counter!("evenkeel_server_responses_total", "class" => "server_error"),
    }
    .increment(1);
    response
}

/// For a connection past the bound. It still answers `/livez`, so that overload does not get the process killed.
async fn refuse(State(limit): State<usize>, request: Request, next: Next) -> Response {
    closing(match request.uri().path() {
        "/livez" => next.run(request).await,
        _ => bounds::overloaded(StatusCode::SERVICE_UNAVAILABLE, limit, "open connections").into_response(),
    })
}

fn closing(answer: impl IntoResponse) -> Response {
    ([(CONNECTION, HeaderValue::from_static("close"))], answer).into_response()
}
