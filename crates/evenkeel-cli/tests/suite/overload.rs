//! Past its bounds a server refuses, and stays well.

use anyhow::{Context, Result, ensure};
use evenkeel::Store;
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Kind, Server, eventually};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::support::{BINARY, Site, get, lone_server, put, send};

/// Enough that the bodies on offer are several times what the server may hold.
static CHUNK: [u8; 24 << 20] = [b' '; 24 << 20];

#[tokio::test(flavor = "multi_thread")]
async fn ten_times_the_connections_with_slow_and_oversized_bodies_leave_it_bounded_fresh_and_a_member() -> Result<()> {
    let bound = if std::env::var_os("EVENKEEL_FULL_SIZE").is_some() { 1000 } else { 100 };
    let site = Site::new(Kind::Postgres).await?;
    let server = site.serve(&["--lease=6s", &format!("--max-connections={bound}")]).await?;
    let store = Store::open(&site.database.url()).await?;
    let member = async || anyhow::Ok(store.members().await?.pop().context("there is no member")?.id);
    let (first_member, idle_memory) = (member().await?, server.resident_bytes()?);
    let version = put(&server, "k", "before").await?;

    let mut regular = Regular(BufReader::new(TcpStream::connect(server.address()).await?));
    let mut flood = JoinSet::new();
    for client in 0..10 * bound {
        let commit =
            |length: usize| format!("POST /v1/commit HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n");
        let (head, body) = match client % 4 {
            0 => ("GET /v1/status HTTP/1.1\r\nHo".to_owned(), 0),
            1 => (commit(CHUNK.len() + 1), CHUNK.len()),
            2 => (commit(1 << 30), 1 << 20),
            _ => (format!("GET /v1/changes?since={version}&prefix=z&wait=5m HTTP/1.1\r\nHost: localhost\r\n\r\n"), 0),
        };
        flood.spawn(hold(TcpStream::connect(server.address()).await?, head, body));
        assert_eq!(regular.get("/v1/entries/k").await?, b"before");
    }

    // Twelve pulls take about two leases, so renewals have had to get through.
    let (first_pull, mut peak_memory) = (regular.status().await?["pulls"].as_u64(), 0);
    eventually("twelve more pulls", async || {
        peak_memory = peak_memory.max(server.resident_bytes()?);
        let status = regular.status().await?;
        assert_eq!(status["fresh"], true, "{status}");
        anyhow::Ok(status["pulls"].as_u64() >= first_pull.map(|first| first + 12))
    })
    .await?;
    assert!(peak_memory < idle_memory + (400 << 20), "it grew from {idle_memory} to {peak_memory} bytes");
    assert_eq!(member().await?, first_member);
    let answers: Vec<_> = std::iter::from_fn(|| flood.try_join_next()).collect::<Result<_, _>>()?;
    for (code, words) in [(413, "32 MiB"), (503, "open connections"), (503, "request bodies")] {
        let is_it = |answer: &String| answer.starts_with(&format!("HTTP/1.1 {code}")) && answer.contains(words);
        assert!(answers.iter().any(is_it), "no {code} about {words} among {} answers", answers.len());
    }

    flood.shutdown().await;
    let newcomer = evenkeel_lab::process::http_client().build()?;
    let write =
        async || send(newcomer.put(server.url("/v1/entries/k")).body(vec![b'x'; 1 << 20])).await?.version().map(drop);
    eventually("a new client to be served", write).await?;
    assert_eq!(get(&server, "k").await?.body.len(), 1 << 20);
    Ok(())
}

#[tokio::test]
async fn long_polls_take_half_the_connections_at_most() -> Result<()> {
    let server = Server::start(BINARY, "memory:", &["--max-connections=8"]).await?;
    let version = put(&server, "k", "1").await?;
    let mut polls: JoinSet<_> =
        (0..5).map(|_| send(server.get(&format!("/v1/changes?since={version}&wait=1m")))).collect();
    let refused = polls.join_next().await.context("no poll ended")???;
    refused.fails(429, "unavailable", "4 long polls");
    assert_eq!(refused.header("retry-after"), "1");
    put(&server, "k", "2").await?;
    for answer in polls.join_all().await {
        assert_eq!(answer?.json()?["changes"][0]["key"], "k");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_that_wait_for_a_held_store_are_bounded_while_reads_go_on() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let server = site.serve(&[]).await?;
    put(&server, "k", "before").await?;
    let mut holder = site.database.sql().await?;
    holder.execute("BEGIN; SELECT FROM evenkeel_namespaces FOR UPDATE").await?;

    let mut writes: JoinSet<_> = (0..300).map(|n| send(server.put(&format!("/v1/entries/{n}")))).collect();
    writes.join_next().await.context("no write ended")???.fails(429, "unavailable", "256 writes");
    assert_eq!(send(server.get("/v1/entries/k").header("cache-control", "no-cache")).await?.text()?, "before");
    Ok(())
}

#[tokio::test]
async fn headers_that_are_too_large_or_never_end_lose_their_connection() -> Result<()> {
    let server = lone_server().await?;
    let answer = async |head: String| {
        anyhow::Ok(tokio::time::timeout(PATIENCE, hold(TcpStream::connect(server.address()).await?, head, 0)).await?)
    };
    assert!(
        answer(format!("GET /livez HTTP/1.1\r\nPadding: {}", "x".repeat(64 << 10))).await?.starts_with("HTTP/1.1 431")
    );
    assert_eq!(answer("GET /livez HTTP/1.1\r\n".to_owned()).await?, "");
    Ok(())
}

#[tokio::test]
async fn lists_that_nobody_reads_are_bounded_with_their_escapes_counted() -> Result<()> {
    let server = lone_server().await?;
    for key in ["a", "b", "c", "d"] {
        send(server.put(&format!("/v1/entries/{key}")).body(vec![0; 1 << 20])).await?.version()?;
    }
    // Each is 24 MiB of JSON, so five fit.
    let mut unread = Vec::new();
    for _ in 0..5 {
        unread.push(server.get("/v1/entries").send().await?.error_for_status()?);
    }
    send(server.get("/v1/entries")).await?.fails(503, "unavailable", "lists that are being sent");
    drop(unread);
    eventually("room for a list", async || anyhow::Ok(server.get("/v1/entries").send().await?.status() == 200)).await
}

/// A client that was connected before the flood, and keeps that one connection.
struct Regular(BufReader<TcpStream>);

impl Regular {
    async fn get(&mut self, path: &str) -> Result<Vec<u8>> {
        self.0.write_all(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes()).await?;
        let mut head = String::new();
        while self.0.read_line(&mut head).await? > "\r\n".len() {}
        ensure!(head.starts_with("HTTP/1.1 200"), "{head}");
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?;
        let mut body = vec![0; length.parse()?];
        self.0.read_exact(&mut body).await?;
        Ok(body)
    }

    async fn status(&mut self) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&self.get("/v1/status").await?)?)
    }
}

/// Sends a request that never finishes, and returns what the server has said by the time that it closes.
async fn hold(mut stream: TcpStream, head: String, body: usize) -> String {
    let (mut reader, mut writer) = stream.split();
    let mut answer = Vec::new();
    let write = async {
        writer.write_all(head.as_bytes()).await?;
        writer.write_all(&CHUNK[..body]).await
    };
    // A reset is one of the ways to be refused.
    let _ = tokio::join!(write, reader.read_to_end(&mut answer));
    String::from_utf8_lossy(&answer).into_owned()
}
