//! Commands that look after the store itself.

use std::time::Duration;

use anyhow::Result;
use evenkeel_server::cli::duration;
use serde_json::json;

use crate::arguments::Global;

#[derive(clap::Args)]
pub struct Init {
    /// Print the SQL and the grants for whoever owns DDL, and connect to nothing
    #[arg(long)]
    print_sql: bool,
}

impl Init {
    pub async fn run(self, global: &Global) -> Result<()> {
        if self.print_sql {
            let sql = global.store().schema_sql()?;
            return Ok(global.output().line(sql.trim_end(), &json!({ "sql": sql }))?);
        }
        let store = global.store().open().await?;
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
    /// The age from which history goes. A node that is further behind reloads
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = duration)]
    older_than: Duration,
}

impl Prune {
    pub async fn run(self, global: &Global) -> Result<()> {
        let commits = global.store().open().await?.prune(self.older_than).await?;
        let text = format!("pruned {commits} {}", if commits == 1 { "commit" } else { "commits" });
        Ok(global.output().line(text, &json!({ "pruned": commits }))?)
    }
}
