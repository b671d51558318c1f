//! `evenkeel engine`, as a client's child.

use anyhow::{Context, Result, ensure};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::process::http_client;
use evenkeel_lab::wait::PATIENCE;
use evenkeel_lab::{Kind, eventually, on_stores};
use reqwest::RequestBuilder;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::time::timeout;

use crate::support::{Site, command, send};

const TOKEN: &str = "a-secret-token";

on_stores! { sql:
    async fn an_engine_tracks_tables_and_gives_the_statements_that_touch(kind: Kind) -> Result<()> {
        let site = Site::new(kind).await?;
        let mut sql = site.database.sql().await?;
        sql.execute("CREATE TABLE t (id INT PRIMARY KEY)").await?;
        let engine = Engine::start(json!({"store": site.database.url(), "namespace": "7e7e"})).await?;
        let track = |body: Value| anyhow::Ok(send(engine.post("/v1/tracking")?.json(&body)));
        track(json!({"toml": "[[track]]\ntable = 't'"}))?.await?.fails(400, "invalid", "[[track]]");
        track(json!({"toml": "[[track]]\ntable = 't'\nkey = 't/{id}'"}))?.await?.json()?;

        let opened = send(engine.post("/v1/sessions")?).await?.json()?;
        let sync = format!("/v1/sessions/{}/sync", opened["session"].as_str().unwrap_or_default());
        let held = send(engine.post(&sync)?.json(&json!({"sequence": 1}))).await?.version()?;
        sql.execute("INSERT INTO t VALUES (7)").await?;
        for (form, hex) in [("key", "27c3a9"), ("prefix", "702f")] {
            sql.execute(&opened["touch_sql"][form].as_str().unwrap_or_default().replace("{hex}", hex)).await?;
        }
        let answer = send(engine.post(&sync)?.json(&json!({"sequence": 2, "version": held, "latest": true}))).await?;
        let changes = answer.json()?["changes"].take();
        for (op, key) in [("touch", "t/7"), ("touch", "'é"), ("touch_prefix", "p/")] {
            assert!(changes.as_array().is_some_and(|all| all.contains(&json!({"op": op, "key": key}))), "{changes}");
        }
        Ok(())
    }
}

#[tokio::test]
async fn an_engine_outlives_the_terminals_signals_and_leaves_when_its_input_closes() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let mut engine = Engine::start(json!({"store": site.database.url(), "name": "child"})).await?;
    let id = engine.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("it has ended")?;
    [Signal::INT, Signal::HUP].into_iter().try_for_each(|signal| kill_process(id, signal))?;
    send(engine.post("/v1/settle")?).await?.version()?;
    send(http_client().build()?.post(engine.url("/v1/settle")?)).await?.fails(401, "unauthorized", "token");
    assert!(site.ok(&["nodes"]).await?.contains("child"));

    drop(engine.child.stdin.take());
    assert!(timeout(PATIENCE, engine.child.wait()).await??.success());
    assert!(!site.ok(&["nodes"]).await?.contains("child"));
    Ok(())
}

#[tokio::test]
async fn an_engine_prunes_by_the_retention_that_it_is_given() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let _engine = Engine::start(json!({"store": site.database.url(), "retention_ms": 100})).await?;
    for value in ["1", "2", "3"] {
        site.ok(&["put", "key", value]).await?;
    }
    eventually("the history to be pruned", async || {
        let floor = site.database.sql().await?.number("SELECT max(floor) FROM evenkeel_namespaces").await?;
        ensure!(floor >= 2, "the floor is {floor}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_account_can_come_apart_from_a_jdbc_url() -> Result<()> {
    for (kind, scheme) in [(Kind::Postgres, "postgresql"), (Kind::Mysql, "mariadb")] {
        let site = Site::new(kind).await?;
        let (address, name) = (site.database.address(), site.database.name());
        let store = format!("jdbc:{scheme}://{address}/{name}");
        let engine = Engine::start(json!({"store": store, "user": name, "password": PASSWORD})).await?;
        send(engine.post("/v1/settle")?).await?.version()?;
    }
    Ok(())
}

#[tokio::test]
async fn an_engine_that_cannot_start_says_why_and_shows_no_secret() -> Result<()> {
    let site = Site::new(Kind::Sqlite).await?;
    let store = site.database.url();
    for (settings, kind, words) in [
        (json!({"store": store, "lease_ms": "SECRET"}), "invalid", "cannot read its settings"),
        (json!({"store": store, "lease_ms": 1}), "invalid", "from 2s to 24h"),
        (json!({"store": "postgres:SECRET", "password": "SECRET"}), "invalid", "URL with a host"),
        (json!({"store": store, "create": false}), "incompatible", "is gone"),
    ] {
        let Engine { child, greeting } = Engine::start(settings).await?;
        assert!(greeting["kind"] == kind && greeting["detail"].to_string().contains(words), "{greeting}");
        let ended = timeout(PATIENCE, child.wait_with_output()).await??;
        let said = format!("{greeting}{}", String::from_utf8_lossy(&ended.stderr));
        assert!(!ended.status.success() && !said.contains("SECRET") && !said.contains(TOKEN), "{said}");
    }
    Ok(())
}

struct Engine {
    child: Child,
    greeting: Value,
}

impl Engine {
    async fn start(mut settings: Value) -> Result<Self> {
        settings["token"] = TOKEN.into();
        let mut child = command(&["engine"]).spawn()?;
        child.stdin.as_mut().context("it has no input")?.write_all(format!("{settings}\n").as_bytes()).await?;
        let mut output = BufReader::new(child.stdout.take().context("it has no output")?).lines();
        let line = timeout(PATIENCE, output.next_line()).await??.context("it printed nothing")?;
        Ok(Self { child, greeting: serde_json::from_str(&line)? })
    }

    fn url(&self, path: &str) -> Result<String> {
        let base = self.greeting["listening"].as_str().with_context(|| self.greeting.to_string())?;
        Ok(format!("{base}{path}"))
    }

    fn post(&self, path: &str) -> Result<RequestBuilder> {
        Ok(http_client().build()?.post(self.url(path)?).bearer_auth(TOKEN))
    }
}
