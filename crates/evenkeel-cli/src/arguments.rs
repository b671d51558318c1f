//! What every command takes.

use std::fmt;
use std::io::{self, Write};

use evenkeel::{Store, StoreBuilder};
use serde_json::json;

use crate::commands::Command;
use crate::output::{Escaped, Output};

/// Keeps many servers' in-memory metadata in step through the database that they already share.
#[derive(clap::Parser)]
#[command(name = "evenkeel", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The database: sqlite:PATH, postgres://…, mysql://…, etcd://…, zookeeper://…, pd://… or memory: [default: sqlite:evenkeel.db]
    #[arg(long, global = true, value_name = "URL")]
    #[arg(env = "EVENKEEL_STORE", hide_env_values = true)]
    store: Option<String>,
    /// The history inside the store: 1 to 48 of a-z, 0-9, _ and -
    #[arg(long, global = true, value_name = "NAME", default_value = "default")]
    namespace: String,
    /// Print results and failures as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    /// Opening creates what is missing, so a command checks its own arguments first.
    pub fn store(&self) -> StoreBuilder {
        Store::builder(self.store.as_deref().unwrap_or("sqlite:evenkeel.db")).namespace(&self.namespace)
    }

    /// For a command that only reads. A missing namespace is named and not created, and reads as empty.
    pub async fn store_to_read(&self) -> anyhow::Result<Store> {
        match self.existing_store().await {
            Err(error) if error.is::<MissingNamespace>() => {
                self.warn(&error.to_string())?;
                Ok(Store::builder("memory:").namespace(&self.namespace).open().await?)
            }
            store => store,
        }
    }

    /// For a command that waits for changes, and so may start before the first writer does.
    pub async fn store_to_follow(&self) -> anyhow::Result<Store> {
        if let Some(store) = self.store().open_existing().await? {
            return Ok(store);
        }
        self.warn(&format!("the store had no namespace {:?}, so this creates it", self.namespace))?;
        Ok(self.store().open().await?)
    }

    /// For a command whose success would be taken as an assurance.
    pub async fn existing_store(&self) -> anyhow::Result<Store> {
        Ok(self.store().open_existing().await?.ok_or_else(|| MissingNamespace(self.namespace.clone()))?)
    }

    pub fn warn(&self, warning: &str) -> io::Result<()> {
        match self.json {
            true => writeln!(io::stderr(), "{}", Escaped::message(&json!({ "warning": warning }).to_string())),
            false => writeln!(io::stderr(), "warning: {}", Escaped::message(warning)),
        }
    }

    pub fn names_store(&self) -> bool {
        self.store.is_some()
    }

    pub fn output(&self) -> Output {
        Output::new(self.json)
    }
}

#[derive(Debug)]
struct MissingNamespace(String);

impl fmt::Display for MissingNamespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store has no namespace {:?}; check --namespace and --store, or run `evenkeel init`", self.0)
    }
}

impl std::error::Error for MissingNamespace {}
