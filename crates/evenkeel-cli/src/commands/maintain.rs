//! Commands that look after the store itself.

use std::time::Duration;

use anyhow::{Result, ensure};
use evenkeel_server::cli::duration;
use evenkeel_server::cli::wire::admin::{Finding, Findings};
use serde_json::json;

use super::cluster::table;
use crate::arguments::Global;
use crate::failure;

#[derive(clap::Args)]
pub struct Init {
    /// Print the SQL and the grants for whoever owns DDL, and connect to nothing
    #[arg(long)]
    print_sql: bool,
}

impl Init {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.print_sql {
            let sql = global.store()?.schema_sql()?;
            return Ok(global.output().line(sql.trim_end(), &json!({ "sql": sql }))?);
        }
        let store = global.store()?.open().await?;
        let warnings = store.init().await?;
        if !global.json {
            warnings.iter().try_for_each(|warning| global.warn(warning))?;
        }
        let (namespace, version) = (store.namespace(), store.head().await?);
        let text = format!("namespace {namespace} is ready, at version {version}");
        Ok(global.output().line(text, &json!({ "namespace": namespace, "version": version, "warnings": warnings }))?)
    }
}

#[derive(clap::Args)]
pub struct Prune {
    /// The age from which they go. A node that is further behind reloads
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    older_than: Duration,
}

impl Prune {
    pub async fn run(self, global: &Global) -> Result<()> {
        let commits = global.target().await?.prune(self.older_than).await?.pruned;
        let text = format!("pruned {commits} {}", if commits == 1 { "commit" } else { "commits" });
        Ok(global.output().line(text, &json!({ "pruned": commits }))?)
    }
}

#[derive(clap::Args)]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, global: &Global) -> Result<()> {
        let found = match async { global.existing_target().await?.doctor().await }.await {
            Ok(found) => found,
            Err(error) => {
                let text = failure::without_secrets(format!("{error:#}"));
                Findings { findings: vec![Finding { check: "connection".into(), severity: "fault".into(), text }] }
            }
        };
        let rows: Vec<_> =
            found.findings.iter().map(|it| [&it.severity, &it.check, &it.text].map(String::clone)).collect();
        // A reader that stops early must not turn a fault into success.
        let printed = global.output().line(table(&rows), &found);
        ensure!(
            found.findings.iter().all(|it| it.severity != "fault"),
            "something does not work; each fault says what to do"
        );
        Ok(printed?)
    }
}
