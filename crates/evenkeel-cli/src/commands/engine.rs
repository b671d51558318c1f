//! A node that a client runs as its child. Its settings hold secrets, so they come on standard input.

mod account;

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use evenkeel::{Node, Store};
use evenkeel_server::cli::wire::Problem;
use evenkeel_server::cli::{self as server, Access, Caller, Token};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::serve::stop_node;
use super::signals::ignore_terminal;
use crate::telemetry::{self, LogFormat};

const MOST_SETTINGS_BYTES: u64 = 1 << 20;
/// No proxy is in between, so a client never has to find that a connection was closed for lying idle.
const IDLE_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
const MOST_CONNECTIONS: usize = 1000;

#[derive(clap::Args)]
pub struct Engine {}

/// It has no `Debug`, since it holds secrets.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    store: String,
    token: String,
    user: Option<String>,
    password: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    lease_ms: Option<u64>,
    retention_ms: Option<u64>,
    mirror: Option<Vec<String>>,
    create: Option<bool>,
    history: Option<bool>,
}

impl Engine {
    pub async fn run(self) -> Result<()> {
        ignore_terminal()?;
        telemetry::start_logging(LogFormat::Json);
        let (mut input, mut line) = (BufReader::new(tokio::io::stdin()), Vec::new());
        (&mut input).take(MOST_SETTINGS_BYTES).read_until(b'\n', &mut line).await?;
        let mut parent_gone = pin!(closed(input));
        let started = tokio::select! {
            // Settings that cannot be read are reported even to one who has closed the input after them.
            biased;
            started = start(&line) => started,
            () = &mut parent_gone => return Ok(()),
        };
        let (listener, node, token) = match started {
            Ok(started) => started,
            Err(problem) => {
                print(&problem)?;
                return Err(problem.into());
            }
        };
        let settings = server::Settings {
            access: watch::channel(Access::Tokens(vec![Caller::parent(token)])).1,
            tls: watch::channel(None).1,
            idle_timeout: IDLE_TIMEOUT,
            max_connections: MOST_CONNECTIONS,
            metrics: None,
            may_track: true,
        };
        if print(&json!({ "listening": format!("http://{}", listener.local_addr()?) })).is_ok() {
            server::serve(listener, node.clone(), settings, parent_gone).await;
        }
        stop_node(&node).await;
        Ok(())
    }
}

async fn start(line: &[u8]) -> Result<(TcpListener, Node, Token), Problem> {
    // The parser's own message could repeat a secret.
    let settings: Settings = serde_json::from_slice(line).map_err(|cause| {
        Problem::invalid(format!(
            "the engine cannot read its settings, at column {}; give it one line of JSON with store and token, from a \
             client of its own release",
            cause.column()
        ))
    })?;
    let token = Token::new(&settings.token)
        .map_err(|cause| Problem::invalid(format!("cannot use the token: {cause}; give one long random word")))?;
    // A trial in memory has the library judge the settings before the real store is touched.
    settings.start_node(Store::open("memory:").await?).await?.shutdown().await;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(|cause| {
        Problem::failed(format!("the engine cannot listen on loopback ({cause}); allow that, or use shared servers"))
    })?;
    Ok((listener, settings.start_node(settings.open_store().await?).await?, token))
}

impl Settings {
    async fn open_store(&self) -> Result<Store, Problem> {
        let namespace = self.namespace.as_deref().unwrap_or("default");
        let url = account::add(self.store.trim(), self.user.as_deref(), self.password.as_deref())?;
        let store = Store::builder(&url).namespace(namespace).history(self.history != Some(false));
        if self.create != Some(false) {
            return Ok(store.open().await?);
        }
        store.open_existing().await?.ok_or_else(|| {
            let detail =
                format!("the namespace {namespace:?} is gone; restore it, or restart the client to make it anew");
            Problem::incompatible(detail)
        })
    }

    async fn start_node(&self, store: Store) -> evenkeel::Result<Node> {
        let mut builder = Node::builder(store);
        if let Some(name) = &self.name {
            builder = builder.name(name);
        }
        if let Some(lease) = self.lease_ms {
            builder = builder.lease(Duration::from_millis(lease));
        }
        if let Some(retention) = self.retention_ms {
            builder = builder.retention(Duration::from_millis(retention));
        }
        if let Some(prefixes) = &self.mirror {
            builder = prefixes.iter().fold(builder.no_mirror(), |builder, prefix| builder.mirror(prefix));
        }
        builder.start().await
    }
}

/// The system closes the pipe however the parent ends.
async fn closed(mut input: impl AsyncRead + Unpin) {
    let _ = tokio::io::copy(&mut input, &mut tokio::io::sink()).await;
}

fn print(answer: &impl Serialize) -> Result<()> {
    let mut output = io::stdout().lock();
    writeln!(output, "{}", serde_json::to_string(answer)?)?;
    Ok(output.flush()?)
}
