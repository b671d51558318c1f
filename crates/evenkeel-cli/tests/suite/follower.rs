//! The Python follower among the examples, against two servers.

use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Kind, Process, Server, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use crate::support::{Site, put, send};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../evenkeel-examples/follower.py");

#[tokio::test]
async fn after_a_settle_it_has_every_kind_of_change() -> Result<()> {
    let scene = Scene::start("15s").await?;
    for (change, value) in [
        (&["delete", "a/1"][..], Value::Null),
        (&["put", "a/1", "again"], json!("again")),
        (&["touch", "a/", "--prefix"], json!("again")),
        (&["delete", "", "--prefix"], Value::Null),
    ] {
        scene.site.ok(&[change, &["--settle"]].concat()).await?;
        assert_eq!(scene.ask("get a/1").await?, json!({"value": value, "hit": false}));
        scene.caches(value).await?;
    }
    assert!(scene.ask("get b").await?["error"].as_str().is_some_and(|error| error.contains("outside")));
    Ok(())
}

#[tokio::test]
async fn it_reads_its_own_write_before_the_feed_tells_of_it() -> Result<()> {
    let mut scene = Scene::start("1h").await?;
    scene.relay.hold("/v1/changes");
    assert!(scene.ask("put a/1 mine").await?["version"].is_string());
    let _news = scene.relay.held().await?;
    assert_eq!(scene.ask("get a/1").await?["value"], "mine");
    scene.site.run(&["settle", "--timeout", "1s"]).await?.fails(1, "did not settle");
    Ok(())
}

#[tokio::test]
async fn a_load_that_a_change_overtook_is_not_kept() -> Result<()> {
    let mut scene = Scene::start("1h").await?;
    scene.site.ok(&["touch", "a/1", "--settle"]).await?;
    scene.relay.hold("/v1/entry");
    let asked = scene.send("get a/1")?;
    let load = scene.relay.held().await?;
    put(&scene.writer, "a/1", "new").await?;
    scene.site.ok(&["settle"]).await?;
    drop(load);
    assert_eq!(scene.answer(asked).await?["value"], "old");

    scene.relay.stop_holding();
    assert_eq!(scene.ask("get a/1").await?["value"], "new");
    Ok(())
}

#[tokio::test]
async fn an_answer_that_came_late_does_not_prolong_the_cache() -> Result<()> {
    let mut scene = Scene::start("6s").await?;
    scene.relay.hold("/v1/changes");
    let all_is_quiet = scene.relay.held().await?;
    put(&scene.writer, "a/1", "new").await?;
    // This returns when the follower's time has run out.
    scene.site.ok(&["settle"]).await?;
    drop(all_is_quiet);
    let _news = scene.relay.held().await?;
    assert_eq!(scene.ask("get a/1").await?, json!({"value": "new", "hit": false}));
    Ok(())
}

#[tokio::test]
async fn it_leaves_when_it_is_told_to_stop() -> Result<()> {
    let scene = Scene::start("1h").await?;
    scene.python.terminate().await?;
    assert!(scene.followed.terminate().await?.success());
    scene.site.ok(&["put", "a/1", "new", "--settle"]).await.map(drop)
}

/// A follower that has cached `a/1` from one server, which another server wrote.
struct Scene {
    python: Process,
    relay: Relay,
    writer: Server,
    followed: Server,
    site: Site,
}

impl Scene {
    async fn start(lease: &str) -> Result<Self> {
        let site = Site::new(Kind::Sqlite).await?;
        let (followed, writer) = (site.serve(&["--lease", lease]).await?, site.serve(&[]).await?);
        put(&writer, "a/1", "old").await?;
        let relay = Relay::start(&followed).await?;
        let mut command = Command::new("python3");
        let python = Process::spawn_with_input(command.args([SCRIPT, &relay.url, "py", "a/"]).env("no_proxy", "*"))?;
        let scene = Self { python, relay, writer, followed, site };
        scene.caches(json!("old")).await?;
        Ok(scene)
    }

    async fn caches(&self, value: Value) -> Result<()> {
        let hit = json!({"value": value, "hit": true});
        eventually("a hit", async || anyhow::Ok(self.ask("get a/1").await? == hit)).await
    }

    async fn ask(&self, line: &str) -> Result<Value> {
        self.answer(self.send(line)?).await
    }

    /// Returns the number of the line that will answer it.
    fn send(&self, line: &str) -> Result<usize> {
        let number = self.python.stdout().len();
        self.python.send_line(line).map(|()| number)
    }

    async fn answer(&self, number: usize) -> Result<Value> {
        let printed = async || self.python.stdout().get(number).cloned();
        let line = eventually("an answer", printed).await.with_context(|| self.python.stderr().join("\n"))?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// Passes requests to a server, and can hold back the answers of one route.
struct Relay {
    url: String,
    held_path: Arc<OnceLock<&'static str>>,
    held: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
}

impl Relay {
    async fn start(server: &Server) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (holder, held) = mpsc::unbounded_channel();
        let relay = Self { url: format!("http://{}", listener.local_addr()?), held_path: Arc::default(), held };
        let (client, base, held_path) = (server.client().clone(), server.url(""), relay.held_path.clone());
        let pass = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let request = client.request(method, format!("{base}{uri}")).headers(headers).body(body);
            let answer = send(request).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
            if held_path.get() == Some(&uri.path()) {
                let (guard, released) = oneshot::channel();
                drop(holder.send(guard));
                let _ = released.await;
            }
            Ok::<_, StatusCode>((StatusCode::from_u16(answer.status).unwrap(), answer.body))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(pass)).into_future());
        Ok(relay)
    }

    fn hold(&self, path: &'static str) {
        self.held_path.set(path).expect("one route is held already");
    }

    /// Waits until an answer is held. It goes on its way when the result is dropped.
    async fn held(&mut self) -> Result<oneshot::Sender<()>> {
        tokio::time::timeout(PATIENCE, self.held.recv()).await?.context("the relay has stopped holding")
    }

    fn stop_holding(&mut self) {
        self.held.close();
    }
}
