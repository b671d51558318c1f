//! The status page, in a real Chromium. With `EVENKEEL_SCREENSHOTS=DIRECTORY`, it keeps pictures there.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel::{Commit, Node, Store};
use evenkeel_lab::process::{Port, http_client};
use evenkeel_lab::{Kind, Process, eventually};
use evenkeel_server::Api;
use serde_json::{Value, json};

use crate::access::{READ, token_files};
use crate::support::{Site, changes, put, send};

const HOSTILE_KEY: &str = "<script>document.title='run'</script>";
const HOSTILE_VALUE: &str = "<img src=x onerror=\"document.title='run'\">";
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

#[tokio::test(flavor = "multi_thread")]
async fn the_page_shows_a_frozen_member_fall_behind_and_recover_and_keeps_text_as_text() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let (_files, [full, read]) = token_files()?;
    let shown = site.serve(&["--name=api-1", &full, &read]).await?;
    let writer = site.serve(&["--name=api-2"]).await?;
    let frozen = site.serve(&["--name=api-3", "--lease=5m"]).await?;
    let browser = Browser::start().await?;
    browser.call("/url", json!({ "url": shown.url("/") })).await?;

    browser.shows("#sign-in", "needs a token").await?;
    browser.press(&format!("wrong{ENTER}")).await?;
    browser.shows("#token-error", "did not accept").await?;
    browser.press(&format!("{READ}{ENTER}")).await?;
    browser.shows("#verdict", "All 3 members agree").await?;
    browser.shows("#facts", "working").await?;

    let mut written = 0;
    let mut write_until = async |what: &str, selector: &str, is_shown: fn(&str) -> bool| {
        let write = async || {
            written += 1;
            put(&writer, &format!("graphs/social/labels/{}", written % 7), r#"{"properties": ["name"]}"#).await?;
            anyhow::Ok(is_shown(&browser.text(selector).await?))
        };
        eventually(what, write).await
    };
    write_until("a change to be listed", "#changes", |text| text.contains("graphs/social/labels/")).await?;
    write_until("the plot to fill", "#commits-plot", |caption| seconds_plotted(caption) >= Some(5)).await?;
    frozen.freeze().await?;
    write_until("the frozen member to fall behind", "#members tr:nth-child(3)", |text| text.contains("behind")).await?;
    changes(&writer, "follower=search&prefix=graphs/").await?;
    browser.shows("#verdict", "1 of 3 members not in step").await?;
    browser.shows("#members tr:nth-child(2)", "for search").await?;
    browser.run("document.querySelector('#search').requestSubmit()").await?;
    browser.shows("#keys", "graphs/social/labels/").await?;
    browser.keep_picture("status-page").await?;
    frozen.thaw()?;
    browser.shows("#members tr:nth-child(3)", "in step").await?;
    browser.shows("#verdict", "All 3 members agree").await?;

    site.ok(&["put", HOSTILE_KEY, HOSTILE_VALUE]).await?;
    browser.shows("#changes", HOSTILE_KEY).await?;
    // From the list of changes to the search box, and then past its button to the first key.
    browser.run("document.querySelector('#changes').focus()").await?;
    browser.press(&format!("{TAB}<scr{ENTER}")).await?;
    browser.shows("#keys", HOSTILE_KEY).await?;
    browser.press(&format!("{TAB}{TAB}{ENTER}")).await?;
    browser.shows("#keys", HOSTILE_VALUE).await?;
    let made =
        browser.run("return [document.title, document.querySelectorAll('main script, main img').length]").await?;
    assert_eq!(made, json!(["Evenkeel", 0]));
    let outside = "return performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.href))";
    assert_eq!(browser.run(outside).await?, json!([]));

    browser.resize(340, 900).await?;
    let widths = browser.run("return [innerWidth, document.documentElement.scrollWidth <= innerWidth]").await?;
    assert_eq!(widths, json!([340, true]));
    browser.keep_picture("status-page-narrow").await
}

#[tokio::test]
async fn the_page_works_where_another_service_mounts_it() -> Result<()> {
    let node = Node::builder(Store::open("memory:").await?).mirror("in/").start().await?;
    node.commit(Commit::new().put("in/a", "1")).await?;
    let service = axum::Router::new().nest("/admin/evenkeel", Api::new(node).read_token(READ).router()?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/admin/evenkeel", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, service).into_future());
    let browser = Browser::start().await?;
    browser.call("/url", json!({ "url": url })).await?;

    browser.shows("#sign-in", "needs a token").await?;
    browser.press(&format!("{READ}{ENTER}")).await?;
    browser.shows("#verdict", "The only member is in step").await?;
    browser.shows("#keys-note", "does not mirror").await?;
    browser.run("document.querySelector('#prefix').focus()").await?;
    browser.press(&format!("in/{ENTER}")).await?;
    browser.shows("#keys", "in/a").await
}

#[tokio::test]
async fn the_page_names_a_table_whose_triggers_are_lost() -> Result<()> {
    let site = Site::new(Kind::Postgres).await?;
    let mut sql = site.database.sql().await?;
    sql.execute("CREATE TABLE plans (id INT)").await?;
    site.ok(&["track", "plans", "--key", "{id}"]).await?;
    let (server, browser) = (site.serve(&["--lease=3s"]).await?, Browser::start().await?);
    browser.call("/url", json!({ "url": server.url("/") })).await?;
    browser.shows("#facts", "1 of 1").await?;
    sql.execute("ALTER TABLE plans DISABLE TRIGGER USER").await?;
    browser.shows("#trouble", "plans is not tracked").await
}

fn seconds_plotted(caption: &str) -> Option<u32> {
    caption.split_once("in the last ")?.1.split_once(" s")?.0.parse().ok()
}

/// The few WebDriver calls that the tests need.
struct Browser {
    session: String,
    client: reqwest::Client,
    _driver: Process,
}

impl Browser {
    async fn start() -> Result<Self> {
        let (port, client) = (Port::reserve()?, http_client().build()?);
        let driver = Process::spawn(Command::new("chromedriver").arg(format!("--port={}", port.address().port())))
            .context("install Debian's chromium and chromium-driver, or run scripts/test")?;
        driver.wait_for_stdout(|line| line.contains("started successfully")).await?;
        // Over a pipe, the browser ends with its driver even if the test fails.
        let mut flags =
            vec!["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run"];
        flags.extend(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
        flags.extend(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let sessions = format!("http://{}/session", port.address());
        let wanted = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags } } } });
        let made = send(client.post(&sessions).json(&wanted)).await?.json()?;
        let id = made["value"]["sessionId"].as_str().context("the driver made no session")?;
        let browser = Self { session: format!("{sessions}/{id}"), client, _driver: driver };
        browser.resize(1100, 860).await?;
        Ok(browser)
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value> {
        Ok(send(self.client.post(format!("{}{path}", self.session)).json(&body)).await?.json()?["value"].take())
    }

    async fn run(&self, script: &str) -> Result<Value> {
        self.call("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    /// What a person can see of an element.
    async fn text(&self, selector: &str) -> Result<String> {
        let script =
            format!("const e = document.querySelector({selector:?}); return e?.checkVisibility() ? e.innerText : ''");
        Ok(self.run(&script).await?.as_str().unwrap_or_default().to_owned())
    }

    async fn shows(&self, selector: &str, words: &str) -> Result<()> {
        eventually(&format!("{selector} to show {words:?}"), async || {
            let text = self.text(selector).await?;
            ensure!(text.contains(words), "it shows {text:?}");
            Ok(())
        })
        .await
    }

    /// Types into whatever has the focus.
    async fn press(&self, keys: &str) -> Result<()> {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.call("/actions", json!({ "actions": [keyboard] })).await.map(drop)
    }

    async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size }))
            .await
            .map(drop)
    }

    async fn keep_picture(&self, name: &str) -> Result<()> {
        let Ok(directory) = std::env::var("EVENKEEL_SCREENSHOTS") else { return Ok(()) };
        let taken = send(self.client.get(format!("{}/screenshot", self.session))).await?.json()?;
        let picture = BASE64_STANDARD.decode(taken["value"].as_str().context("the driver gave no picture")?)?;
        Ok(std::fs::write(format!("{directory}/{name}.png"), picture)?)
    }
}
