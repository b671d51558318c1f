//! Commands about a store as a whole: its namespaces, and taking Evenkeel out of it.

use anyhow::{Result, ensure};
use evenkeel_server::cli::wire::Problem;
use serde_json::json;

use crate::arguments::Global;
use crate::output::Escaped;

#[derive(clap::Args)]
pub struct Namespaces {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove a namespace for good, with its entries, its history and its triggers
    Drop {
        /// Its name
        name: String,

        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
struct Consent {
    /// Go ahead. Without it, nothing is removed
    #[arg(long)]
    yes: bool,

    /// Even if a server is still a member
    #[arg(long)]
    force: bool,
}

impl Consent {
    fn check(&self, what: &str) -> Result<(), Problem> {
        self.yes
            .then_some(())
            .ok_or_else(|| Problem::invalid(format!("this would remove {what} for good; add --yes to go ahead")))
    }
}

impl Namespaces {
    pub async fn run(self, global: &Global) -> Result<()> {
        if let Some(Action::Drop { name, consent }) = self.action {
            let store = global.store()?.namespace(&name);
            consent.check(&format!("the namespace {name:?}, with its entries, its history and its triggers,"))?;
            ensure!(
                store.drop_namespace(consent.force).await?,
                "there is no namespace {name:?}; `evenkeel namespaces` lists them"
            );
            return Ok(global.output().line(format_args!("dropped {name}"), &json!({ "dropped": name }))?);
        }
        let names = match global.server().await? {
            Some(server) => {
                global.warn("a server knows only its own namespace; for the rest, give the database's URL")?;
                vec![server.namespace().await?]
            }
            None => global.store()?.namespaces().await?,
        };
        if names.is_empty() && !global.json {
            return Ok(());
        }
        let lines: Vec<_> = names.iter().map(|name| Escaped::message(name).to_string()).collect();
        Ok(global.output().line(lines.join("\n"), &json!({ "namespaces": names }))?)
    }
}

#[derive(clap::Args)]
pub struct Uninstall {
    #[command(flatten)]
    consent: Consent,
}

impl Uninstall {
    pub async fn run(self, global: &Global) -> Result<()> {
        let store = global.store()?;
        let names = store.namespaces().await?;
        self.consent
            .check(&format!("all of Evenkeel, with the namespaces {names:?} and the triggers on your tables,"))?;
        store.uninstall(self.consent.force).await?;
        Ok(global.output().line("the store has nothing of Evenkeel's", &json!({ "dropped": names }))?)
    }
}
