//! The server's life: its settings, its start and its stop.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result};
use evenkeel::{Node, Store};
use serde_json::json;
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::signals::stop_signal;
use crate::arguments::{Global, duration};
use crate::server;

/// With the wait for requests and the wait at exit, this keeps a stop under 2 s even if the store hangs.
const NODE_STOP_WAIT: Duration = Duration::from_millis(700);

#[derive(clap::Args)]
pub struct Serve {
    /// Where to listen. Port 0 takes any free port
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7420", value_parser = host_and_port)]
    listen: String,
    /// The name that operators see [default: the host's name and the process id]
    #[arg(long)]
    name: Option<String>,
    /// How long to serve without hearing from the store: 2s or more
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease: Duration,
    /// The longest time between pulls: up to a third of the lease [default: 1s, or 250ms with no working hints]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    poll: Option<Duration>,
    /// How long history is kept
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    retention: Duration,
    /// Neither send nor hear hints, and rely on the poll
    #[arg(long)]
    no_hints: bool,
}

impl Serve {
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut stop = std::pin::pin!(stop_signal()?);
        // A trial in memory has the library judge the settings before the real store is touched.
        self.start_node(Store::open("memory:").await?).await?.shutdown().await;
        start_logging();

        let start = async {
            let listener = TcpListener::bind(&self.listen).await;
            let advice = || format!("cannot listen on {}, so give --listen another address", self.listen);
            anyhow::Ok((listener.with_context(advice)?, self.start_node(global.store().open().await?).await?))
        };
        let (listener, node) = tokio::select! {
            started = start => started?,
            () = &mut stop => return Ok(()),
        };

        let url = format!("http://{}", listener.local_addr()?);
        let status = node.status();
        tracing::info!(name = status.name, namespace = node.store().namespace(), entries = status.entries, "serving");
        if let Err(error) = global.output().line(format_args!("listening on {url}"), &json!({ "listening": url })) {
            tracing::warn!(%error, url, "cannot print the address");
        }

        server::serve(listener, server::router(node.clone()), stop).await;
        if tokio::time::timeout(NODE_STOP_WAIT, node.shutdown()).await.is_err() {
            tracing::warn!("the store did not answer while the node was stopping");
        }
        tracing::info!("stopped");
        Ok(())
    }

    async fn start_node(&self, store: Store) -> evenkeel::Result<Node> {
        let mut builder = Node::builder(store).lease(self.lease).retention(self.retention).hints(!self.no_hints);
        if let Some(name) = &self.name {
            builder = builder.name(name);
        }
        if let Some(poll) = self.poll {
            builder = builder.poll(poll);
        }
        builder.start().await
    }
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("write a host and a port, such as 127.0.0.1:7420"),
    }
}

/// `RUST_LOG` chooses the level.
fn start_logging() {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        // It would report a closed standard error on standard error, and panic.
        .log_internal_errors(false)
        .init();
}
