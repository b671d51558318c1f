//! What reading an entry over HTTP costs, beyond HTTP itself.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use memchr::memmem;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::catalog::{ENTRIES, shuffled_keys, value};
use super::report::{Limit, Report};
use super::timing::alternate;
use crate::process::evenkeel_binary;
use crate::wait::PATIENCE;
use crate::{Database, Server};

const CONNECTIONS: usize = 16;

pub async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let server = Server::start(evenkeel_binary()?, &database.url(), &[]).await?;
    let (keys, value) = (shuffled_keys(ENTRIES), String::from_utf8(value(0))?);
    for keys in keys.chunks(evenkeel::Commit::MAX_OPERATIONS) {
        let ops: Vec<_> = keys.iter().map(|key| json!({"op": "put", "key": key, "value": value})).collect();
        server.post("/v1/commit").json(&json!({"ops": ops})).send().await?.error_for_status()?;
    }
    let alive = server.get("/livez").send().await?.error_for_status()?.text().await?;
    let routes = [
        Route { requests: vec![request("/livez")], body: alive },
        Route { requests: keys.iter().map(|key| request(&format!("/v1/entries/{key}"))).collect(), body: value },
    ];

    let (rounds, length) = (report.sized(11, 51), Duration::from_millis(500));
    let [empty, entry] = alternate(rounds, async |route| routes[route].rate(server.address(), length).await).await?;
    report.table(format!("{CONNECTIONS} keep-alive connections"), &["requests/s"]);
    report.row("GET /livez", &[empty]);
    report.row("GET /v1/entries/{key}", &[entry]);
    report.target("entry / empty route", entry / empty, Limit::AtLeast(0.8));
    Ok(())
}

fn request(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

/// Requests that all have the same answer. The client is a bare socket, so that it takes little from the server.
struct Route {
    requests: Vec<String>,
    body: String,
}

impl Route {
    async fn rate(&self, server: SocketAddr, length: Duration) -> Result<f64> {
        let sockets = try_join_all((0..CONNECTIONS).map(|_| TcpStream::connect(server))).await?;
        let start = Instant::now();
        let clients = sockets.into_iter().enumerate().map(|(index, socket)| self.ask(socket, index, start + length));
        let answers =
            timeout(PATIENCE, try_join_all(clients)).await.context("an answer was not the expected one")??;
        Ok(answers.iter().sum::<usize>() as f64 / start.elapsed().as_secs_f64())
    }

    /// Asks until `end`, checks each answer, and returns how many there were.
    async fn ask(&self, mut socket: TcpStream, index: usize, end: Instant) -> Result<usize> {
        socket.set_nodelay(true)?;
        let (end_of_head, mut answer, mut answers) = (memmem::Finder::new("\r\n\r\n"), Vec::with_capacity(4096), 0);
        while Instant::now() < end {
            let request = &self.requests[(index * self.requests.len() / CONNECTIONS + answers) % self.requests.len()];
            socket.write_all(request.as_bytes()).await?;
            answer.clear();
            let body = loop {
                ensure!(socket.read_buf(&mut answer).await? > 0, "the server closed the connection");
                let body = end_of_head.find(&answer).map(|head| &answer[head + 4..]);
                if let Some(body) = body.filter(|body| body.len() >= self.body.len()) {
                    break body;
                }
            };
            let is_right = answer.starts_with(b"HTTP/1.1 200") && body == self.body.as_bytes();
            ensure!(is_right, "a wrong answer: {:?}", String::from_utf8_lossy(&answer));
            answers += 1;
        }
        Ok(answers)
    }
}
