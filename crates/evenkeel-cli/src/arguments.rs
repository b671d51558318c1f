//! What every command takes.

use evenkeel::{Store, StoreBuilder};

use crate::commands::Command;
use crate::output::Output;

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
    /// The database: sqlite:PATH, postgres://…, mysql://…, etcd://… or memory: [default: sqlite:evenkeel.db]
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

    pub fn names_store(&self) -> bool {
        self.store.is_some()
    }

    pub fn output(&self) -> Output {
        Output::new(self.json)
    }
}
