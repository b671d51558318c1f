//! A real Chromium.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use evenkeel_lab::process::{Port, http_client};
use evenkeel_lab::{Process, eventually};
use serde_json::{Value, json};

use crate::support::send;

/// The few WebDriver calls that the tests need.
pub struct Browser {
    session: String,
    client: reqwest::Client,
    _driver: Process,
}

impl Browser {
    pub async fn start() -> Result<Self> {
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
        browser.resize(1100, 900).await?;
        Ok(browser)
    }

    pub async fn call(&self, path: &str, body: Value) -> Result<Value> {
        Ok(send(self.client.post(format!("{}{path}", self.session)).json(&body)).await?.json()?["value"].take())
    }

    pub async fn run(&self, script: &str) -> Result<Value> {
        self.call("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    /// What a person can see of an element.
    pub async fn text(&self, selector: &str) -> Result<String> {
        let script =
            format!("const e = document.querySelector({selector:?}); return e?.checkVisibility() ? e.innerText : ''");
        Ok(self.run(&script).await?.as_str().unwrap_or_default().to_owned())
    }

    pub async fn shows(&self, selector: &str, words: &str) -> Result<()> {
        eventually(&format!("{selector} to show {words:?}"), async || {
            let text = self.text(selector).await?;
            ensure!(text.contains(words), "it shows {text:?}");
            Ok(())
        })
        .await
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        self.run(&format!("document.querySelector({selector:?}).click()")).await.map(drop)
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) -> Result<()> {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.call("/actions", json!({ "actions": [keyboard] })).await.map(drop)
    }

    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let size = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size }))
            .await
            .map(drop)
    }

    pub async fn keep_picture(&self, name: &str) -> Result<()> {
        let Ok(directory) = std::env::var("EVENKEEL_SCREENSHOTS") else { return Ok(()) };
        let taken = send(self.client.get(format!("{}/screenshot", self.session))).await?.json()?;
        let picture = BASE64_STANDARD.decode(taken["value"].as_str().context("the driver gave no picture")?)?;
        Ok(std::fs::write(format!("{directory}/{name}.png"), picture)?)
    }
}
