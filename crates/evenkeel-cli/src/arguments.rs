//! What every command takes.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;

use evenkeel::{Store, StoreBuilder};
use evenkeel_server::cli::wire::Problem;
use evenkeel_server::cli::{Token, read_token_text};
use serde_json::json;

use crate::commands::Command;
use crate::output::{Escaped, Output};
use crate::target::{Server, Target};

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
    /// The database: sqlite:PATH, postgres://…, mysql://…, etcd://…, zookeeper://…, pd://… or memory:, or a server at https://… [default: sqlite:evenkeel.db]
    #[arg(long, global = true, value_name = "URL")]
    #[arg(env = "EVENKEEL_STORE", hide_env_values = true)]
    store: Option<String>,
    /// The history inside the store: 1 to 48 of a-z, 0-9, _ and -. A server has its own [default: default]
    #[arg(long, global = true, value_name = "NAME")]
    namespace: Option<String>,

    /// A file with the token for a server. Without it, the token is EVENKEEL_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    store_token_file: Option<PathBuf>,
    /// Print results and failures as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Global {
    /// For a command that needs the database itself. Opening creates what is missing, so it checks its arguments first.
    pub fn store(&self) -> Result<StoreBuilder, Problem> {
        if self.server_url().is_some() {
            return Err(Problem::invalid(
                "this command cannot go through a server; give --store the database's own URL",
            ));
        }
        Ok(Store::builder(self.store.as_deref().unwrap_or("sqlite:evenkeel.db")).namespace(self.namespace()))
    }

    /// The server, if the store's URL is one's.
    pub async fn server(&self) -> anyhow::Result<Option<Server>> {
        let Some(url) = self.server_url() else { return Ok(None) };
        let server = Server::new(url, self.token()?)?;
        if let Some(wanted) = &self.namespace
            && let own = server.namespace().await?
            && own != *wanted
        {
            return Err(Problem::invalid(format!(
                "this server has the namespace {own:?}, not {wanted:?}; use another"
            ))
            .into());
        }
        Ok(Some(server))
    }

    /// For a command that writes, and so creates what is missing.
    pub async fn target(&self) -> anyhow::Result<Target> {
        Ok(match self.server().await? {
            Some(server) => Target::Server(server),
            None => Target::Store(self.store()?.open().await?),
        })
    }

    /// For a command that only reads. A missing namespace is named and not created, and reads as empty.
    pub async fn target_to_read(&self) -> anyhow::Result<Target> {
        match self.existing_target().await {
            Err(error) if error.is::<MissingNamespace>() => {
                self.warn(&error.to_string())?;
                Ok(Target::Store(Store::builder("memory:").namespace(self.namespace()).open().await?))
            }
            target => target,
        }
    }

    /// For a command that waits for changes, and so may start before the first writer does.
    pub async fn target_to_follow(&self) -> anyhow::Result<Target> {
        match self.existing_target().await {
            Err(error) if error.is::<MissingNamespace>() => {
                self.warn(&format!("the store had no namespace {:?}, so this creates it", self.namespace()))?;
                self.target().await
            }
            target => target,
        }
    }

    /// For a command whose success would be taken as an assurance.
    pub async fn existing_target(&self) -> anyhow::Result<Target> {
        if let Some(server) = self.server().await? {
            return Ok(Target::Server(server));
        }
        let store = self.store()?.open_existing().await?;
        Ok(Target::Store(store.ok_or_else(|| MissingNamespace(self.namespace().to_owned()))?))
    }

    fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    fn server_url(&self) -> Option<&str> {
        let is_http = |scheme: &str| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
        self.store
            .as_deref()
            .map(str::trim)
            .filter(|url| url.split_once("://").is_some_and(|(scheme, _)| is_http(scheme)))
    }

    fn token(&self) -> Result<Option<String>, Problem> {
        if let Some(path) = &self.store_token_file {
            return read_token_text(path).map(Some);
        }
        let token = std::env::var_os("EVENKEEL_TOKEN").map(|token| token.to_string_lossy().trim().to_owned());
        let token = token.filter(|token| !token.is_empty());
        let checked = token.as_deref().map(Token::new).transpose();
        checked
            .map(|_| token)
            .map_err(|cause| Problem::invalid(format!("cannot use EVENKEEL_TOKEN: {cause}; set it to one word")))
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
