//! What the example servers share: flags, logging, serving and error responses. Each is a folder under `src/bin`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use evenkeel::{ErrorKind, Freshness, Node, NodeBuilder, Store};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// How long requests may go on after a signal to stop.
const GRACE: Duration = Duration::from_secs(5);

/// The flags of every example, to take in with `#[command(flatten)]`.
#[derive(clap::Args)]
pub struct Flags {
    /// The database that the servers share
    #[arg(long, value_name = "URL", env = "EVENKEEL_STORE", hide_env_values = true)]
    pub store: String,
    /// The address to serve on. There is no authentication, so keep it private
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    pub listen: SocketAddr,
    /// This server's name, as `evenkeel nodes` shows it
    #[arg(long)]
    pub name: Option<String>,
    /// How long this server may serve without hearing from the database
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = humantime::parse_duration)]
    pub lease: Duration,
}

impl Flags {
    /// Opens the store, and leaves the caller to say what the node mirrors.
    pub async fn node(&self) -> evenkeel::Result<NodeBuilder> {
        let builder = Node::builder(Store::open(&self.store).await?).lease(self.lease);
        Ok(match &self.name {
            Some(name) => builder.name(name),
            None => builder,
        })
    }
}

/// Logs to standard error, at the level in `RUST_LOG` or else `info`.
pub fn init_logging() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    let has_colour = std::io::stderr().is_terminal();
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(has_colour).init();
}

/// Serves until SIGINT or SIGTERM, lets requests finish, and leaves the cluster so that no settle waits for this node.
pub async fn serve(listen: SocketAddr, node: &Node, routes: Router) -> anyhow::Result<()> {
    let served = serve_until_signal(listen, routes).await;
    node.shutdown().await;
    served
}

async fn serve_until_signal(listen: SocketAddr, routes: Router) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}; try another --listen"))?;
    println!("listening on http://{}", listener.local_addr()?);

    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, routes).with_graceful_shutdown(async { stopped.await.unwrap_or(()) });
    let grace_is_over = async {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        drop(stop);
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = server.into_future() => served?,
        () = grace_is_over => tracing::warn!("stopping with requests unfinished"),
    }
    Ok(())
}

/// A client reads its own write on any server by sending the write's version as `Evenkeel-Min-Version`.
pub fn freshness(headers: &HeaderMap) -> Result<Freshness, Failure> {
    Ok(match headers.get("evenkeel-min-version") {
        Some(version) => Freshness::AtLeast(String::from_utf8_lossy(version.as_bytes()).parse()?),
        None => Freshness::Default,
    })
}

/// A request that failed. It is answered as `{"error": message}`.
#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    /// 400: the request is wrong in itself.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }

    /// 404: it names something that does not exist.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    /// 409: it does not fit what exists.
    pub fn conflict(message: impl Into<String>) -> Self {
        Self(StatusCode::CONFLICT, message.into())
    }

    /// 503: it may work later, or on another server.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, message.into())
    }
}

impl From<evenkeel::Error> for Failure {
    fn from(error: evenkeel::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Conflict | ErrorKind::UnknownVersion => StatusCode::CONFLICT,
            ErrorKind::Timeout | ErrorKind::Indeterminate => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
