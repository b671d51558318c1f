//! Tokens, TLS, and what an anonymous server refuses.

use anyhow::{Context, Result};
use evenkeel_lab::process::http_client;
use evenkeel_lab::tls::Certificates;
use evenkeel_lab::{Database, Kind, Proxy, Server, eventually};
use reqwest::{Certificate, Method};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{BINARY, command, get, lone_server, put, run, send};

pub const FULL: &str = "full-9c1e77";
pub const READ: &str = "read-51aa02";

/// Token files, saved as editors do.
pub fn token_files() -> Result<(TempDir, [String; 2])> {
    let directory = tempfile::tempdir()?;
    let [full, read] = ["full", "read"].map(|name| directory.path().join(name).display().to_string());
    std::fs::write(&full, format!("{FULL}\n"))?;
    std::fs::write(&read, format!("\u{feff}{READ}\r\n"))?;
    Ok((directory, [format!("--token-file={full}"), format!("--read-token-file={read}")]))
}

#[tokio::test]
async fn every_route_in_the_spec_asks_for_the_token_that_it_should() -> Result<()> {
    let (_files, [full, read]) = token_files()?;
    let server = Server::start(BINARY, "memory:", &[&full, &read]).await?;
    let spec = send(server.get("/openapi.json").bearer_auth(READ)).await?.json()?;
    let mut requests = vec![(Method::GET, "/v1/changes?follower=f".to_owned())];
    requests.push((Method::GET, "/v1/changes?prefix=a&%66ollower=f".to_owned()));
    for (path, methods) in spec["paths"].as_object().context("the spec has no paths")? {
        let query = if path.ends_with("/entry") || path == "/v1/history" { "?key=k" } else { "" };
        let path = path.replace("{key}", "k").replace("{name}", "page.js") + query;
        for method in methods.as_object().context("a path has no methods")?.keys() {
            requests.push((method.to_uppercase().parse()?, path.clone()));
        }
    }
    for (_, path) in requests.iter_mut().filter(|(method, path)| method == Method::DELETE && path == "/v1/changes") {
        path.push_str("?follower=f");
    }
    assert!(requests.len() >= 20, "{requests:?}");

    for (method, path) in requests {
        let is_open = ["/", "/assets/page.js", "/livez", "/readyz"].contains(&&*path);
        let is_write = method != Method::GET || path.contains("ollower") || path.contains("sessions");
        let administers = ["/v1/doctor", "/v1/tracking"].contains(&&*path);
        for token in [None, Some("wrong"), Some(&FULL[..4]), Some(READ), Some(FULL)] {
            let before = send(server.put("/v1/entries/k").bearer_auth(FULL)).await?.version()?;
            let body = match &*path {
                "/v1/commit" => json!({ "ops": [{ "op": "touch", "key": "k" }] }),
                "/v1/settle" => json!({ "prefix": "z", "timeout": "0s" }),
                "/v1/verify" => json!({ "timeout": "0s" }),
                "/v1/revert" => json!({ "version": before }),
                "/v1/purge" => json!({ "key": "other" }),
                "/v1/evict" => json!({ "name": "nobody" }),
                "/v1/prune" => json!({ "older_than_ms": 60_000 }),
                _ => json!({}),
            };
            let request = server.request(method.clone(), &path.replace("{version}", &before)).json(&body);
            let answer = send(token.into_iter().fold(request, |request, token| request.bearer_auth(token))).await?;
            match token {
                _ if is_open => assert_eq!(answer.status, 200, "{method} {path}"),
                // The named followers above hold a settle up.
                Some(FULL) if path == "/v1/settle" => assert!(matches!(answer.status, 200 | 504), "{answer:?}"),
                // There is no such session, and the body suits few of its routes.
                Some(FULL) if path.contains("{session}") => assert!(matches!(answer.status, 200 | 400 | 410)),
                Some(FULL) if path == "/v1/tracking" && is_write => {
                    drop(answer.fails(403, "forbidden", "shared server"))
                }
                Some(FULL) if path == "/v1/tracking" => drop(answer.fails(400, "invalid", "no SQL")),
                Some(FULL) => assert_eq!(answer.status, 200, "{method} {path}: {answer:?}"),
                Some(READ) if administers && !is_write => drop(answer.fails(403, "forbidden", "administer")),
                Some(READ) if !is_write => assert_eq!(answer.status, 200, "{method} {path}: {answer:?}"),
                Some(READ) => drop(answer.fails(403, "forbidden", "only reads")),
                _ => {
                    answer.fails(401, "unauthorized", "Bearer");
                    assert_eq!(answer.header("www-authenticate"), "Bearer");
                    assert_eq!(answer.header("connection"), "close");
                }
            }
            if token != Some(FULL) {
                assert_eq!(send(server.get("/readyz")).await?.header("evenkeel-version"), before, "{method} {path}");
            }
        }
    }
    send(server.get("/no/such/route")).await?.fails(401, "unauthorized", "");
    server.terminate().await?;
    assert!(!server.stderr().iter().any(|line| line.contains(FULL) || line.contains(READ)));
    Ok(())
}

#[tokio::test]
async fn a_page_on_another_site_can_neither_read_nor_write_an_anonymous_server() -> Result<()> {
    let server = lone_server().await?;
    put(&server, "k", "mine").await?;
    let foreign = [
        ("host", "rebound.example:7420"),
        ("host", "127.0.0.1.example"),
        ("origin", "https://elsewhere.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ];
    for (name, value) in foreign {
        for method in [Method::GET, Method::PUT] {
            send(server.request(method, "/v1/entries/k").header(name, value)).await?.fails(
                403,
                "forbidden",
                "no token",
            );
        }
    }
    assert_eq!(get(&server, "k").await?.text()?, "mine");
    for (name, value) in [("host", "localhost:7420"), ("host", "[::1]:7420"), ("origin", &server.url(""))] {
        assert_eq!(send(server.get("/v1/entries/k").header(name, value)).await?.text()?, "mine");
    }

    let behind_a_proxy = Server::start(BINARY, "memory:", &["--allow-anonymous"]).await?;
    let named = || behind_a_proxy.get("/v1/status").header("host", "evenkeel.internal");
    assert_eq!(send(named()).await?.status, 200);
    send(named().header("origin", "https://elsewhere.example")).await?.fails(403, "forbidden", "other sites");
    Ok(())
}

#[tokio::test]
async fn unsafe_settings_are_refused_before_anything_listens_or_is_created() -> Result<()> {
    let (directory, [full, _]) = token_files()?;
    std::fs::write(directory.path().join("blank"), "\n")?;
    std::fs::write(directory.path().join("lines"), format!("{FULL}\n{READ}\n"))?;
    let cases: [(&[&str], &str); 9] = [
        (&["--listen=0.0.0.0:0", "--store=memory:"], "--token-file"),
        (&["--listen=0.0.0.0:0", &full], "--store"),
        (&["--listen=0.0.0.0:0", "--allow-anonymous"], "--store"),
        (&["--token-file=missing"], "missing"),
        (&["--token-file=blank"], "empty"),
        (&["--token-file=lines"], "second line"),
        (&[&full, "--read-token-file=full"], "same token"),
        (&["--tls-cert=full"], "--tls-key"),
        (&["--tls-cert=full", "--tls-key=full"], "PEM"),
    ];
    for (arguments, words) in cases {
        let ran = run(command(&["serve"]).args(arguments).current_dir(&directory), b"").await?;
        ran.fails(2, words);
        assert!(!ran.stderr.contains(FULL) && !directory.path().join("evenkeel.db").exists(), "{ran:?}");
    }
    Ok(())
}

#[tokio::test]
async fn with_a_certificate_the_server_speaks_only_https() -> Result<()> {
    let files = Certificates::generate()?;
    let mut serve = Server::command(BINARY, "memory:");
    let server =
        Server::spawn(serve.arg("--tls-cert").arg(files.server_cert()).arg("--tls-key").arg(files.server_key()))
            .await?;
    assert!(server.url("").starts_with("https://"));
    let ask = async |scheme: &str, authority: std::path::PathBuf| {
        let client = http_client().tls_certs_only([Certificate::from_pem(&std::fs::read(authority)?)?]).build()?;
        send(client.get(format!("{scheme}://localhost:{}/v1/status", server.address().port()))).await?.json()
    };
    assert!(ask("http", files.ca()).await.is_err() && ask("https", files.wrong_ca()).await.is_err());
    assert_eq!(ask("https", files.ca()).await?["fresh"], true);
    Ok(())
}

#[tokio::test]
async fn a_probe_with_no_token_learns_that_the_node_is_unready_and_not_where_its_store_is() -> Result<()> {
    let (database, (_files, [full, _])) = (Database::shared(Kind::Postgres).await?, token_files()?);
    let proxy = Proxy::start(database.address()).await?;
    let server = Server::start(BINARY, &database.url_via(&[proxy.address()]), &[&full]).await?;
    proxy.refuse();
    let probe = || server.get("/readyz").header("cache-control", "no-cache");
    let names_store = async |probe| anyhow::Ok(String::from_utf8_lossy(&send(probe).await?.body).contains("127.0.0.1"));
    eventually("the cause", async || names_store(probe().bearer_auth(FULL)).await).await?;
    send(probe()).await?.fails(503, "unavailable", "not ready");
    assert!(!names_store(probe()).await?);
    Ok(())
}
