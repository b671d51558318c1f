//! Named tokens: each sees and does only what its scope allows.

use std::path::Path;

use anyhow::{Context, Result};
use evenkeel::{BoxError, Commit, Entry, Node, Reconciler, Store};
use evenkeel_lab::{Kind, Server, eventually};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Site, column, command, entry, run, send};

const PREFIXES: [&str; 6] = ["a/", "a/x/", "a/y/", "b/", "b/x/", "c"];
const TOKENS: usize = 12;

pub async fn make_token(file: &Path, name: &str, rights: &[&str]) -> Result<String> {
    run(command(&["token", name]).args(rights).arg("--file").arg(file), b"").await?.text()
}

/// Each key, value, message, pin and claim under a prefix holds the prefix's mark, which nothing else does.
fn mark(prefix: &str) -> String {
    format!("mark{}!", PREFIXES.iter().position(|it| *it == prefix).unwrap_or(99))
}

fn key(prefix: &str) -> String {
    format!("{prefix}{}", mark(prefix))
}

struct Failing;

impl Reconciler for Failing {
    async fn apply(&self, key: &str, _: &Entry) -> Result<(), BoxError> {
        Err(format!("cannot use {key}").into())
    }

    async fn remove(&self, _: &str) -> Result<(), BoxError> {
        Ok(())
    }
}

/// What a request can be about.
struct World {
    versions: Vec<String>,
    session: String,
}

/// Requests for one route, about a prefix. The route is as the spec has it, and one that is not here fails the test.
fn requests(route: &str, prefix: &str, World { versions, session }: &World) -> Vec<(String, Value)> {
    let (path, key, since) = (route.split_once(' ').map_or(route, |(_, path)| path), key(prefix), &versions[0]);
    let path =
        path.replace("{session}", session).replace("{key}", &key).replace("{number}", "1").replace("{name}", "page.js");
    let queries = |queries: &[String]| queries.iter().map(|query| (format!("{path}?{query}"), Value::Null)).collect();
    let bodies = |bodies: &[Value]| bodies.iter().map(|body| (path.clone(), body.clone())).collect();
    let touches = PREFIXES.map(|own| json!({ "op": "touch", "key": format!("{own}own") }));
    let commits = touches.iter().flat_map(|touch| {
        [json!({ "key": key, "exists": false }), json!({ "prefix": prefix, "unchanged_since": since })]
            .map(|test| json!({ "if": [test], "ops": [touch] }))
    });
    match route {
        "GET /v1/entries" | "GET /v1/keys" | "GET /v1/export" | "GET /v1/log" => {
            queries(&[format!("prefix={prefix}"), String::new()])
        }
        "GET /v1/changes" => queries(&[format!("since={since}"), format!("since={since}&prefix={prefix}")]),
        "DELETE /v1/changes" => queries(&[format!("follower=f&prefix={prefix}")]),
        "GET /v1/history" | "GET /v1/entry" | "PUT /v1/entry" | "DELETE /v1/entry" => queries(&[format!("key={key}")]),
        "GET /v1/commits/{version}" => versions.iter().map(|it| (path.replace("{version}", it), Value::Null)).collect(),
        "GET /v1/commits/{version}/entry" => {
            vec![(format!("{}?key={key}", path.replace("{version}", &versions[1])), Value::Null)]
        }
        "POST /v1/revert" => bodies(&[json!({ "version": versions[1] }), json!({ "version": versions[2] })]),
        "POST /v1/commit" => bodies(&commits.collect::<Vec<_>>()),
        "POST /v1/sessions/{session}/commit" => {
            bodies(&commits.map(|commit| json!({ "commit": commit })).collect::<Vec<_>>())
        }
        "POST /v1/purge" => bodies(&[json!({ "key": format!("{prefix}never-written") })]),
        "POST /v1/sessions" => bodies(&[json!({ "mirror": [prefix] }), json!({})]),
        "POST /v1/sessions/{session}/sync" => {
            let sequence = 2 * PREFIXES.iter().position(|it| *it == prefix).unwrap_or(0);
            bodies(&[json!({ "sequence": sequence + 1, "version": since }), json!({ "sequence": sequence + 2 })])
        }
        "GET /v1/sessions/{session}/entries" => queries(&["sequence=12&after=".to_owned()]),
        "PUT /v1/sessions/{session}/holds/{number}" => bodies(&[json!({ "claim": key })]),
        "POST /v1/settle" | "POST /v1/verify" => bodies(&[json!({ "timeout": "1ms" })]),
        "POST /v1/evict" => bodies(&[json!({ "name": "nobody" })]),
        "POST /v1/prune" => bodies(&[json!({ "older_than_ms": 3_600_000 })]),
        "PUT /v1/retention" | "POST /v1/tracking" => bodies(&[json!({})]),
        "GET /v1/entries/{key}"
        | "PUT /v1/entries/{key}"
        | "DELETE /v1/entries/{key}"
        | "GET /v1/nodes"
        | "GET /v1/status"
        | "GET /v1/doctor"
        | "GET /v1/tracking"
        | "GET /v1/retention"
        | "GET /metrics"
        | "GET /openapi.json"
        | "GET /livez"
        | "GET /readyz"
        | "GET /"
        | "GET /assets/{name}"
        | "POST /v1/sessions/{session}/catch-up"
        | "DELETE /v1/sessions/{session}"
        | "DELETE /v1/sessions/{session}/holds/{number}" => bodies(&[Value::Null]),
        _ => panic!("this test has no request for {route}"),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_gives_a_random_token_anything_outside_its_scope_or_lets_it_write_there() -> Result<()> {
    let (site, folder, mut random) =
        (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?, fastrand::Rng::with_seed(19));
    let (file, mut tokens) = (folder.path().join("tokens.toml"), Vec::new());
    for number in 0..TOKENS {
        let [mut read, write] =
            [4, 5].map(|odds| PREFIXES.into_iter().filter(|_| random.u8(..odds) == 0).collect::<Vec<_>>());
        read.push(PREFIXES[number % PREFIXES.len()]);
        let mut rights: Vec<_> =
            read.iter().flat_map(|it| ["--read", it]).chain(write.iter().flat_map(|it| ["--write", it])).collect();
        rights.extend(["--sessions", "--admin"].into_iter().filter(|_| random.u8(..3) > 0));
        tokens.push((make_token(&file, &format!("t{number}"), &rights).await?, [read, write.clone()].concat(), write));
    }
    let server = site.serve(&[&format!("--tokens={}", file.display()), "--lease=5m"]).await?;

    let node = Node::builder(Store::open(&site.database.url()).await?)
        .lease(std::time::Duration::from_secs(300))
        .start()
        .await?;
    let (mut versions, mut held) = (vec![node.store().head().await?.to_string()], Vec::new());
    let mut sql = site.database.sql().await?;
    for (number, prefix) in PREFIXES.into_iter().enumerate() {
        held.push((node.pin(&key(prefix))?, node.claim(&key(prefix)).await?));
        sql.execute(&format!("CREATE TABLE t{number} (id INT)")).await?;
        site.ok(&["track", &format!("t{number}"), "--key", &format!("{}{{id}}", key(prefix))]).await?;
    }
    for edition in ["old", "new"] {
        let all = PREFIXES
            .iter()
            .fold(Commit::new().delete_prefix(""), |commit, it| commit.put(key(it), format!("{edition} {}", mark(it))));
        versions.push(node.commit(all.message(PREFIXES.map(mark).concat())).await?.to_string());
    }
    for prefix in PREFIXES {
        versions
            .push(node.commit(Commit::new().put(key(prefix), mark(prefix)).message(mark(prefix))).await?.to_string());
    }
    node.reconcile("", Failing)?;
    let all = send(server.get("/openapi.json").bearer_auth(&tokens[0].0)).await?.json()?;
    let routes = all["paths"].as_object().context("the spec has no paths")?.iter();
    let routes = routes.flat_map(|(path, methods)| {
        methods.as_object().into_iter().flatten().map(move |(it, _)| (it.to_uppercase(), path))
    });
    let mut routes: Vec<_> = routes.collect();
    // Reads come before what they read is written over, and a session is used before it is left.
    routes.sort_by_key(|(method, path)| (*path == "/v1/sessions/{session}", method != "GET"));

    for (token, read, write) in &tokens {
        let covers = |scope: &[&str], prefix: &str| scope.iter().any(|it| prefix.starts_with(it));
        let opened = send(server.post("/v1/sessions").bearer_auth(token).json(&json!({ "mirror": read }))).await?;
        let session = opened.json().map_or("0".repeat(16), |it| it["session"].as_str().unwrap_or_default().to_owned());
        let (world, before, mut seen) =
            (World { versions: versions.clone(), session }, node.store().head().await?, String::new());
        for (method, path) in &routes {
            let route = format!("{method} {path}");
            let is_about_keys = requests(&route, "a/", &world) != requests(&route, "c", &world);
            for prefix in PREFIXES.into_iter().take(if is_about_keys { usize::MAX } else { 1 }) {
                for (target, body) in requests(&route, prefix, &world) {
                    let request = server.request(method.parse::<Method>()?, &target).bearer_auth(token);
                    let answer = send(if body.is_null() { request } else { request.json(&body) }).await?;
                    let text = format!("{:?} {}", answer.headers, String::from_utf8_lossy(&answer.body));
                    for hidden in PREFIXES.into_iter().filter(|it| !covers(read, it)) {
                        assert!(
                            !text.contains(&mark(hidden)),
                            "{read:?} got {hidden} from {method} {target} {body}: {text}"
                        );
                    }
                    let is_probe = format!("{target} {body}").contains(&key(prefix)) && !covers(read, prefix);
                    assert!(
                        !is_probe || answer.status == 403,
                        "{read:?} learnt of {prefix} from {method} {target} {body}: {text}"
                    );
                    assert!(answer.status != 500, "{method} {target} {body}: {text}");
                    seen += &text;
                }
            }
        }
        assert!(
            PREFIXES.iter().all(|it| seen.contains(&mark(it)) == covers(read, it)),
            "{read:?} was not given all of its scope"
        );
        let log = node.store().log("", None, 1000).await?.records;
        let own = log.iter().filter(|it| {
            it.version.revision() > before.revision() && it.author.starts_with('t') && !it.author.contains('@')
        });
        let outside: Vec<_> = own.flat_map(|it| &it.changes).filter(|it| !covers(write, it.key())).collect();
        assert!(outside.is_empty(), "{write:?} wrote {outside:?}");
        node.commit(PREFIXES.iter().fold(Commit::new(), |commit, it| commit.put(key(it), mark(it)))).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_list_pages_through_every_part_of_the_scope_and_the_author_is_the_tokens_name() -> Result<()> {
    let (site, folder) = (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    let file = folder.path().join("tokens.toml");
    let token = make_token(&file, "deploy", &["--read=a/", "--read=b/", "--write=d/"]).await?;
    for key in ["a/1", "a/2", "a/3", "c/1", "d/1"] {
        site.ok(&["put", key, "v"]).await?;
    }
    let server = site.serve(&[&format!("--tokens={}", file.display())]).await?;
    let version = send(server.put(&entry("d/2?author=forged")).bearer_auth(&token)).await?.version()?;
    assert_eq!(site.json(&["show", &version]).await?["author"], "deploy");
    let (mut pages, mut after) = (Vec::new(), Some(String::new()));
    while let Some(from) = after {
        let page = send(server.get(&format!("/v1/keys?limit=2&after={from}")).bearer_auth(&token)).await?.json()?;
        pages.push(column(&page["keys"], "key").join(" "));
        after = page["next"].as_str().map(str::to_owned);
    }
    assert_eq!(pages, ["a/1 a/2", "a/3 d/1", "d/2"]);
    assert_eq!(send(server.get("/v1/status").bearer_auth(&token)).await?.json()?["entries"], 5);
    Ok(())
}

#[tokio::test]
async fn a_revoked_tokens_long_polls_and_sessions_end_and_a_faulty_file_changes_nothing() -> Result<()> {
    let (site, folder) = (Site::new(Kind::Sqlite).await?, tempfile::tempdir()?);
    let file = folder.path().join("tokens.toml");
    let kept = make_token(&file, "kept", &["--write=", "--sessions"]).await?;
    let without = std::fs::read_to_string(&file)?;
    let revoked = make_token(&file, "revoked", &["--read=", "--sessions"]).await?;
    assert!(!std::fs::read_to_string(&file)?.contains(&revoked));
    run(command(&["token", "kept", "--admin", "--file"]).arg(&file), b"").await?.fails(2, "two tokens are called");
    let server = site.serve(&[&format!("--tokens={}", file.display()), "--lease=3s", "--max-connections=2"]).await?;
    let reload = async |text: &str, logged: &str| {
        std::fs::write(&file, text)?;
        server.signal(Signal::HUP)?;
        server.wait_for_stderr(|line| line.contains(logged)).await
    };
    let complaint = reload(&format!("[[token]]\nname = 'x'\ntoken = '{kept}'"), "keeping the old tokens").await?;
    assert!(complaint.contains("line 3") && !complaint.contains(&kept), "{complaint}");

    let opened =
        send(server.post("/v1/sessions").bearer_auth(&revoked).json(&json!({ "name": "client" }))).await?.json()?;
    let sync = format!("/v1/sessions/{}/sync", opened["session"].as_str().unwrap_or_default());
    let ask = |token: &str| send(server.post(&sync).bearer_auth(token).json(&json!({ "sequence": 1 })));
    ask(&kept).await?.fails(410, "session_ended", "ended");
    let since = ask(&revoked).await?.version()?;
    // It asks again if the probe below has the one place for a request that waits.
    let poll = async {
        loop {
            let answer = send(server.get(&format!("/v1/changes?since={since}&wait=10m")).bearer_auth(&revoked)).await?;
            if answer.status != 429 {
                return Ok(answer);
            }
        }
    };
    let revoke = async {
        eventually("the poll to wait", async || is_full(&server, &kept).await).await?;
        reload(&format!("\u{feff}{}", without.replace('\n', "\r\n")), "read the tokens").await
    };
    tokio::try_join!(poll, revoke)?.0.fails(401, "unauthorized", "revoked");
    ask(&revoked).await?.fails(401, "unauthorized", "no valid token");
    let version = send(server.put(&entry("k")).bearer_auth(&kept)).await?.version()?;
    site.ok(&["settle", &version]).await.map(drop)
}

async fn is_full(server: &Server, token: &str) -> Result<bool> {
    Ok(send(server.get("/v1/changes").bearer_auth(token)).await?.status == 429)
}
