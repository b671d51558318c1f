//! Running commands and servers, and reading what they answer.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Database, Kind, Server, eventually};
use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub const BINARY: &str = env!("CARGO_BIN_EXE_evenkeel");
pub const MIN_VERSION: &str = "evenkeel-min-version";

/// An empty database, and the binary pointed at it.
pub struct Site {
    pub database: Database,
}

impl Site {
    pub async fn new(kind: Kind) -> Result<Self> {
        Ok(Self { database: Database::shared(kind).await? })
    }

    pub async fn serve(&self, arguments: &[&str]) -> Result<Server> {
        Server::start(BINARY, &self.database.url(), arguments).await
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(arguments);
        command.env("EVENKEEL_STORE", self.database.url());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<Ran> {
        run(&mut self.command(arguments), b"").await
    }

    /// The output of a command that must succeed, without the last line's end.
    pub async fn ok(&self, arguments: &[&str]) -> Result<String> {
        self.run(arguments).await?.text()
    }

    pub async fn json(&self, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat()).await?)?)
    }
}

/// The binary, with none of the caller's `EVENKEEL_*` settings.
pub fn command(arguments: &[&str]) -> Command {
    command_of(BINARY, arguments)
}

/// The same, for another build of it.
pub fn command_of(binary: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(binary);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"EVENKEEL_")) {
        command.env_remove(name);
    }
    command
}

/// Runs a [`command`] to its end.
pub async fn run(command: &mut Command, input: &[u8]) -> Result<Ran> {
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().context("the input is not piped")?;
    // A command may end without reading its input.
    let feed = async move { stdin.write_all(input).await.ok() };
    let (_, output) = tokio::time::timeout(PATIENCE, async { tokio::join!(feed, child.wait_with_output()) }).await?;
    let output = output?;
    Ok(Ran { code: output.status.code(), stdout: output.stdout, stderr: String::from_utf8(output.stderr)? })
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn text(self) -> Result<String> {
        ensure!(self.code == Some(0), "the command ended with {:?}: {}", self.code, self.stderr);
        Ok(String::from_utf8(self.stdout)?.trim_end_matches('\n').to_owned())
    }

    #[track_caller]
    pub fn fails(&self, code: i32, words: &str) {
        assert!(self.code == Some(code) && self.stderr.contains(words), "expected {code} and {words:?}, got {self:?}");
    }
}

/// A server with a store of its own, for what does not depend on the store.
pub async fn lone_server() -> Result<Server> {
    Server::start(BINARY, "memory:", &[]).await
}

pub async fn send(request: RequestBuilder) -> Result<Answer> {
    let response = request.send().await?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    Ok(Answer { status, headers, body: response.bytes().await? })
}

/// A whole HTTP response.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: bytes::Bytes,
}

impl Answer {
    /// Empty if the header is missing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The body of a 200.
    pub fn text(&self) -> Result<String> {
        ensure!(self.status == 200, "expected 200, got {self:?}");
        Ok(String::from_utf8(self.body.to_vec())?)
    }

    /// The body of a 200.
    pub fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.text()?)?)
    }

    pub fn version(&self) -> Result<String> {
        Ok(self.json()?["version"].as_str().context("the answer has no version")?.to_owned())
    }

    /// Demands a problem document whose detail holds `words`, and returns it.
    #[track_caller]
    pub fn fails(&self, status: u16, kind: &str, words: &str) -> Value {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{self:?}");
        let problem: Value = serde_json::from_slice(&self.body).expect("a problem is JSON");
        assert!(problem["status"] == status && problem["kind"] == kind, "expected {kind}, got {problem}");
        assert!(problem["detail"].as_str().is_some_and(|detail| detail.contains(words)), "no {words:?} in {problem}");
        problem
    }
}

pub fn entry(key: &str) -> String {
    format!("/v1/entries/{key}")
}

/// Writes an entry, and returns its version.
pub async fn put(server: &Server, key: &str, value: &str) -> Result<String> {
    send(server.put(&entry(key)).body(value.to_owned())).await?.version()
}

pub async fn get(server: &Server, key: &str) -> Result<Answer> {
    send(server.get(&entry(key))).await
}

pub async fn status(server: &Server) -> Result<Value> {
    send(server.get("/v1/status")).await?.json()
}

pub async fn changes(server: &Server, query: &str) -> Result<Value> {
    send(server.get(&format!("/v1/changes?{query}"))).await?.json()
}

/// Waits until a plain read, which makes the server pull nothing, gives `value`.
pub async fn shows(server: &Server, key: &str, value: &str) -> Result<()> {
    eventually(&format!("{key} to be {value}"), async || anyhow::Ok(get(server, key).await?.text()? == value)).await
}

/// One field of each object in a JSON array.
pub fn column<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    let objects = array.as_array().unwrap_or_else(|| panic!("{array} is not an array"));
    objects.iter().map(|object| object[field].as_str().unwrap_or_else(|| panic!("no {field} in {object}"))).collect()
}
