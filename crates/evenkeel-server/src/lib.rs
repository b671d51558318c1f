//! Evenkeel's HTTP API and status page, as an [`axum::Router`] that your service mounts beside its own routes.
//!
//! ```
//! use axum::{Router, routing::get};
//! use evenkeel::{Node, Store};
//! use evenkeel_server::Api;
//!
//! # #[tokio::main] async fn main() -> Result<(), evenkeel::BoxError> {
//! let node = Node::builder(Store::open("memory:").await?).start().await?;
//! let api = Api::new(node).token("a-long-random-word").router()?;
//! let service: Router = Router::new().route("/", get("mine")).nest("/evenkeel", api);
//! # Ok(()) }
//! ```
//!
//! The router describes its routes at `/openapi.json`. Sockets, TLS and the bounds on connections are your server's.
//! This crate turns on no store: choose those with the features of `evenkeel`.

#![warn(missing_docs, clippy::unwrap_used, clippy::expect_used)]

mod access;
mod api;
mod app;
mod body;
mod bounds;
#[cfg(feature = "__cli")]
#[doc(hidden)]
pub mod cli;
mod duration;
mod freshness;
mod headers;
mod openapi;
mod preconditions;
mod response;
mod router;
mod routes;
mod session;
mod target;
#[allow(missing_docs, reason = "it is public only to the command line")]
mod wire;

pub use api::{Api, SettingsError};

type Result<T, E = wire::Problem> = std::result::Result<T, E>;

/// Compiles the example on the page about HTTP.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/http.md")]
struct Http;
