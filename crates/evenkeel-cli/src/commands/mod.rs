//! The commands. Each is a type that holds its arguments, with a `run` method.

mod cluster;
mod completions;
mod engine;
mod maintain;
mod read;
mod serve;
mod signals;
mod track;
mod transfer;
mod watch;
mod write;

use crate::arguments::Global;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a node behind the HTTP API
    Serve(serve::Serve),
    /// Write an entry, and print its version
    Put(write::Put),
    /// Print an entry's value, byte for byte
    Get(read::Get),
    /// Print the entries under a prefix, one a line, all from one version
    List(read::List),
    /// Delete an entry or all under a prefix, and print the version
    Delete(write::Delete),
    /// Say that data kept elsewhere has changed, and print the version
    Touch(write::Touch),
    /// Print each change under a prefix as it comes, until stopped
    Watch(watch::Watch),
    /// Write the entries in a file, after checking all of it. Other entries stay
    Import(transfer::Import),
    /// Print the entries under a prefix as JSON Lines, all from one version
    Export(transfer::Export),
    /// Wait until every server has a version
    Settle(cluster::Settle),
    /// List the members, or evict one
    Nodes(cluster::Nodes),
    /// Compare every live member's mirror with the store, and check the tracking
    Verify(cluster::Verify),
    /// Create whatever is missing, and bring a store of an older release up to date
    Init(maintain::Init),
    /// Add triggers that turn every write to one of your tables into a touch, or check them
    Track(track::Track),
    /// Remove this namespace's triggers from one of your tables
    Untrack(track::Untrack),
    /// Forget old history. No entry is removed
    Prune(maintain::Prune),
    /// Run a node for the Java or Python client that started it, with settings from standard input
    Engine(engine::Engine),
    /// Print the script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(global).await,
            Self::Engine(command) => command.run().await,
            Self::Put(command) => command.run(global).await,
            Self::Get(command) => command.run(global).await,
            Self::List(command) => command.run(global).await,
            Self::Delete(command) => command.run(global).await,
            Self::Touch(command) => command.run(global).await,
            Self::Watch(command) => command.run(global).await,
            Self::Settle(command) => command.run(global).await,
            Self::Nodes(command) => command.run(global).await,
            Self::Verify(command) => command.run(global).await,
            Self::Import(command) => command.run(global).await,
            Self::Export(command) => command.run(global).await,
            Self::Completions(command) => command.run(global),
            Self::Init(command) => command.run(global).await,
            Self::Track(command) => command.run(global).await,
            Self::Untrack(command) => command.run(global).await,
            Self::Prune(command) => command.run(global).await,
        }
    }
}
