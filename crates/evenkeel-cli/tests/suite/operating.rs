//! A server among the things around it: new secrets, load balancers, and followers that go away.

use std::fs;

use anyhow::Result;
use evenkeel_lab::process::http_client;
use evenkeel_lab::tls::Certificates;
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Kind, Server, on_stores};
use reqwest::Certificate;
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::access::{FULL, READ, token_files};
use crate::support::{BINARY, Site, changes, command, lone_server, run, send};

const PROBE: &[u8] = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n";

on_stores! { real:
    async fn a_follower_that_has_left_is_not_waited_for_though_its_server_then_stops(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let server = site.serve(&["--lease", "1h"]).await?;
        let leave = |name| send(server.delete(&format!("/v1/changes?prefix=a/&follower={name}")));
        changes(&server, "prefix=a/&follower=first").await?;
        assert_eq!(leave("first").await?.json()?, json!({"left": true}));
        site.ok(&["put", "a/1", "1", "--settle"]).await?;

        changes(&server, "prefix=a/&follower=second").await?;
        leave("second").await?.json()?;
        assert!(server.terminate().await?.success());
        site.ok(&["put", "a/1", "2", "--settle"]).await.map(drop)
    }
}

#[tokio::test]
async fn a_hangup_reads_the_tokens_and_the_certificate_again() -> Result<()> {
    let (old, new, (tokens, arguments)) = (Certificates::generate()?, Certificates::generate()?, token_files()?);
    let mut serve = Server::command(BINARY, "memory:");
    serve.args(arguments).arg("--tls-cert").arg(old.server_cert()).arg("--tls-key").arg(old.server_key());
    let server = Server::spawn(&serve).await?;
    let ask = async |files: &Certificates, token: &str| {
        let client = http_client().tls_certs_only([Certificate::from_pem(&fs::read(files.ca())?)?]).build()?;
        let url = format!("https://localhost:{}/v1/status", server.address().port());
        anyhow::Ok(send(client.get(url).bearer_auth(token)).await?.status)
    };

    // Half of a rotation: the certificate no longer fits its key.
    fs::write(tokens.path().join("full"), "rotated")?;
    fs::copy(new.server_cert(), old.server_cert())?;
    server.signal(Signal::HUP)?;
    server.wait_for_stderr(|line| line.contains("keeping the old") && line.contains("server.key")).await?;
    assert_eq!((ask(&old, FULL).await?, ask(&old, "rotated").await?), (200, 401));

    fs::copy(new.server_key(), old.server_key())?;
    server.signal(Signal::HUP)?;
    server.wait_for_stderr(|line| line.contains("read the tokens and the certificate again")).await?;
    assert_eq!([ask(&new, FULL).await?, ask(&new, "rotated").await?, ask(&new, READ).await?], [401, 200, 200]);
    assert!(ask(&old, READ).await.is_err());
    assert!(server.terminate().await?.success());
    Ok(())
}

#[tokio::test]
async fn an_idle_connection_outlasts_one_that_never_made_a_request() -> Result<()> {
    let server = lone_server().await?;
    let mut idle = TcpStream::connect(server.address()).await?;
    idle.write_all(PROBE).await?;
    idle.read_u8().await?;
    assert_eq!(rest_of(TcpStream::connect(server.address()).await?).await?, "");

    idle.write_all(b"GET /livez HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").await?;
    assert_eq!(rest_of(idle).await?.matches(r#""live""#).count(), 2);
    Ok(())
}

#[tokio::test]
async fn an_idle_connection_is_closed_at_the_time_that_was_set() -> Result<()> {
    let server = Server::start(BINARY, "memory:", &["--idle-timeout=2s"]).await?;
    let mut idle = TcpStream::connect(server.address()).await?;
    idle.write_all(PROBE).await?;
    assert!(rest_of(idle).await?.starts_with("HTTP/1.1 200"));
    run(&mut command(&["serve", "--store=memory:", "--idle-timeout=0s"]), b"").await?.fails(2, "1s or more");
    Ok(())
}

/// All that comes until the server closes the connection.
async fn rest_of(mut stream: TcpStream) -> Result<String> {
    let mut text = String::new();
    timeout(PATIENCE, stream.read_to_string(&mut text)).await??;
    Ok(text)
}
