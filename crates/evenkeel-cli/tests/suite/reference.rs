//! Keeps the reference pages and the alert rules true to the binary.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use evenkeel_lab::Server;
use serde_json::Value;

use crate::support::{BINARY, command, lone_server, put, run, send};

const COMMANDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
const HTTP: &str = concat!(include_str!("../../../../docs/http.md"), include_str!("../../../../docs/sessions.md"));
const RUNBOOK: &str = include_str!("../../../../docs/runbook.md");
const ALERTS: &str = include_str!("../../../../deploy/alerts.yml");

/// `EVENKEEL_UPDATE_DOCS=1` rewrites that part of the page.
#[tokio::test]
async fn the_page_on_commands_ends_with_their_help() -> Result<()> {
    const HEADING: &str = "## Reference\n";
    let overview = run(&mut command(&["--help"]), b"").await?.text()?;
    let listed = overview.split("Commands:\n").nth(1).context("no commands are listed")?.lines();
    let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let mut reference = format!("{HEADING}\n```text\n{overview}\n```\n");
    for name in names {
        let help = run(&mut command(&[name, "-h"]), b"").await?.text()?;
        let own = help.split("\nOptions of every command:").next().unwrap_or_default().lines();
        let own: Vec<_> = own.filter(|line| !line.contains("-h, --help")).map(str::trim_end).collect();
        reference +=
            &format!("\n### {name}\n\n```text\n{}\n```\n", own.join("\n").trim_end().trim_end_matches("\n\nOptions:"));
    }
    let page = std::fs::read_to_string(COMMANDS)?;
    let wanted = page.split(HEADING).next().unwrap_or_default().to_owned() + &reference;
    if std::env::var_os("EVENKEEL_UPDATE_DOCS").is_some() {
        return Ok(std::fs::write(COMMANDS, wanted)?);
    }
    assert!(page == wanted, "docs/commands.md is out of date: run this test with EVENKEEL_UPDATE_DOCS=1");
    Ok(())
}

#[tokio::test]
async fn the_page_on_http_has_every_route_and_parameter_and_no_other_route() -> Result<()> {
    let spec = send(lone_server().await?.get("/openapi.json")).await?.json()?;
    let mut routes = BTreeSet::new();
    for (path, methods) in spec["paths"].as_object().context("the spec has no paths")? {
        for (method, operation) in methods.as_object().context("a path has no methods")? {
            routes.insert(format!("{} {path}", method.to_uppercase()));
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap_or_default();
                assert!(HTTP.contains(&format!("`{name}")) || path.contains(name), "{name} of {path} is missing");
            }
        }
    }
    let is_route = |code: &&str| ["GET /", "PUT /", "POST /", "DELETE /"].iter().any(|method| code.starts_with(method));
    assert_eq!(HTTP.split('`').filter(is_route).map(str::to_owned).collect::<BTreeSet<_>>(), routes);
    Ok(())
}

#[tokio::test]
async fn the_runbook_lists_every_metric_and_the_alerts_use_only_those_served() -> Result<()> {
    let server = lone_server().await?;
    put(&server, "a-key-of-the-user", "1").await?;
    send(server.post("/v1/settle")).await?.version()?;
    let metrics = send(server.get("/metrics")).await?.text()?;
    assert!(
        metrics.contains("evenkeel_revision{namespace=\"default\"} 1\n") && !metrics.contains("a-key"),
        "{metrics}"
    );
    assert!(metrics.contains("evenkeel_commit_duration_seconds_count 1\n"), "{metrics}");
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(RUNBOOK.contains(&format!("`{name}`")), "the runbook lacks {name}");
    }
    for name in
        ALERTS.split(|c: char| !c.is_ascii_alphabetic() && c != '_').filter(|word| word.starts_with("evenkeel_"))
    {
        assert!(metrics.contains(&format!("\n{name}")), "an alert uses {name}, which is not served");
    }
    Ok(())
}

#[tokio::test]
async fn logs_can_be_json_and_each_shell_gets_its_completions() -> Result<()> {
    let server = Server::start(BINARY, "memory:", &["--log-format=json"]).await?;
    server.terminate().await?;
    let lines = server.stderr().iter().map(|line| serde_json::from_str(line)).collect::<Result<Vec<Value>, _>>()?;
    assert!(lines.iter().any(|line| line["message"] == "stopped" && line["level"] == "INFO"), "{lines:?}");
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(&mut command(&["completions", shell]), b"").await?.text()?.contains("read-token-file"));
    }
    Ok(())
}
