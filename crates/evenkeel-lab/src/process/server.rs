//! A running `evenkeel serve`.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::process::Command;

use anyhow::{Context, Result};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder};

use super::Process;
use crate::wait::PATIENCE;

/// An Evenkeel server in a process of its own. It dereferences to that [`Process`], for signals and logs.
#[derive(Debug)]
pub struct Server {
    process: Process,
    scheme: &'static str,
    address: SocketAddr,
    client: Client,
}

impl Server {
    /// Starts a server on a free port, and waits until it has printed its address.
    pub async fn start(binary: impl AsRef<OsStr>, store: &str, extra_arguments: &[&str]) -> Result<Self> {
        Self::spawn(Self::command(binary, store).args(extra_arguments)).await
    }

    /// The command that [`start`](Self::start) runs, with none of the caller's `EVENKEEL_*` settings.
    pub fn command(binary: impl AsRef<OsStr>, store: &str) -> Command {
        Self::command_at(binary, store, (Ipv4Addr::LOCALHOST, 0).into())
    }

    /// The same, on a port of the caller's choice.
    pub fn command_at(binary: impl AsRef<OsStr>, store: &str, address: SocketAddr) -> Command {
        let mut command = Command::new(binary);
        command.args(["serve", "--store", store, "--listen", &address.to_string()]);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"EVENKEEL_")) {
            command.env_remove(name);
        }
        command
    }

    /// Starts any command that prints `http://ADDRESS` or `https://ADDRESS` once it listens.
    pub async fn spawn(command: &Command) -> Result<Self> {
        let process = Process::spawn(command)?;
        let line = process.wait_for_stdout(|line| announced(line).is_some()).await?;
        let (scheme, address) = announced(&line).context("the server printed no address")?;
        Ok(Self { process, scheme, address, client: http_client().build()? })
    }

    /// Where the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of `path`, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", self.scheme, self.address)
    }

    /// The client behind [`request`](Self::request).
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The value of a metric that has no labels.
    pub async fn metric(&self, name: &str) -> Result<f64> {
        let metrics = self.get("/metrics").send().await?.error_for_status()?.text().await?;
        let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("the metrics have no {name}"))?.parse()?)
    }

    /// Begins a request for `path`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, self.url(path))
    }

    /// Begins a GET.
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    /// Begins a PUT.
    pub fn put(&self, path: &str) -> RequestBuilder {
        self.request(Method::PUT, path)
    }

    /// Begins a POST.
    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    /// Begins a DELETE.
    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// An HTTP client that ignores the environment's proxies and gives up after [`PATIENCE`].
///
/// It trusts no certificate authority until one is added with `tls_certs_only`.
pub fn http_client() -> ClientBuilder {
    // This fails only where a provider is installed already.
    #[allow(deprecated, reason = "the other provider needs more than a C compiler to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE)
}

fn announced(line: &str) -> Option<(&'static str, SocketAddr)> {
    ["http", "https"].into_iter().find_map(|scheme| {
        let (_, rest) = line.split_once(&format!("{scheme}://"))?;
        let address = rest.split(|c: char| !c.is_ascii_hexdigit() && !".:[]".contains(c)).next()?;
        Some((scheme, address.trim_end_matches(['.', ':']).parse().ok()?))
    })
}
