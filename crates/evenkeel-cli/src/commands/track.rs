//! Commands that add triggers to the user's own tables, and remove them.

use std::io::{self, Write};

use anyhow::Result;
use evenkeel::{RowEvent, Tracking};
use serde_json::json;

use crate::arguments::Global;
use crate::output::Escaped;

#[derive(clap::Args)]
pub struct Track {
    /// The table's stored name, without quotes. On PostgreSQL it may be SCHEMA.TABLE
    table: String,
    /// The key to touch, such as 'tables/{table_id}'. Write a brace as {{ or }}
    #[arg(long, value_name = "TEMPLATE")]
    key: String,
    /// Touch everything under the key
    #[arg(long)]
    prefix: bool,
    /// The writes to track
    #[arg(long, value_name = "EVENTS", value_delimiter = ',', default_value = "insert,update,delete")]
    on: Vec<Event>,
    /// Print the SQL, and add no trigger
    #[arg(long)]
    print_sql: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Event {
    Insert,
    Update,
    Delete,
}

impl Track {
    pub async fn run(self, global: &Global) -> Result<()> {
        let tracking = Tracking::new(&self.table, &self.key)?.on(self.on.into_iter().map(RowEvent::from));
        let tracking = if self.prefix { tracking.prefix() } else { tracking };
        let store = global.store().open().await?;
        if self.print_sql {
            return print_sql(global, &store.track_sql(&tracking).await?);
        }
        let warnings = store.track(&tracking).await?;
        if !global.json {
            warnings.iter().try_for_each(|warning| writeln!(io::stderr(), "warning: {warning}"))?;
        }
        let text = format!("{} is tracked", Escaped::data(self.table.as_bytes()));
        Ok(global.output().line(text, &json!({ "table": self.table, "warnings": warnings }))?)
    }
}

impl From<Event> for RowEvent {
    fn from(event: Event) -> Self {
        match event {
            Event::Insert => Self::Insert,
            Event::Update => Self::Update,
            Event::Delete => Self::Delete,
        }
    }
}

#[derive(clap::Args)]
pub struct Untrack {
    /// The table's stored name, without quotes. On PostgreSQL it may be SCHEMA.TABLE
    table: String,
    /// Print the SQL, and remove no trigger
    #[arg(long)]
    print_sql: bool,
}

impl Untrack {
    pub async fn run(self, global: &Global) -> Result<()> {
        let store = global.store().open().await?;
        if self.print_sql {
            return print_sql(global, &store.untrack_sql(&self.table).await?);
        }
        let was_tracked = store.untrack(&self.table).await?;
        let outcome = if was_tracked { "is no longer tracked" } else { "was not tracked" };
        let text = format!("{} {outcome}", Escaped::data(self.table.as_bytes()));
        Ok(global.output().line(text, &json!({ "table": self.table, "was_tracked": was_tracked }))?)
    }
}

fn print_sql(global: &Global, sql: &str) -> Result<()> {
    Ok(global.output().line(sql.trim_end(), &json!({ "sql": sql }))?)
}
