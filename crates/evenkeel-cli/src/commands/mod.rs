//! The commands. Each is a type that holds its arguments, with a `run` method.

mod cluster;
mod completions;
mod engine;
mod history;
mod maintain;
mod read;
mod remove;
mod serve;
mod signals;
mod sync;
mod token;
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
    /// Print who changed what under a prefix, from the newest commit back
    Log(history::Log),
    /// Print each change to one key, as a diff
    History(history::History),
    /// Print one commit, as a diff
    Show(history::Show),
    /// Put back all that a commit replaced, unless any of it has changed since, and print the version
    Revert(history::Revert),
    /// Remove a key's past values from the history
    Purge(history::Purge),
    /// Print how much history is kept, or set that
    Retention(history::Retention),
    /// Make the entries under a prefix equal to the files in a folder
    Sync(sync::Sync),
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
    /// Check the connection, rights, pooler, hints, tracking and members, and say what to do
    Doctor(maintain::Doctor),
    /// Make a named token with a scope, and print it
    Token(token::Token),
    /// Create whatever is missing, and bring a store of an older release up to date
    Init(maintain::Init),
    /// Add triggers that turn every write to one of your tables into a touch, or check them
    Track(track::Track),
    /// Remove this namespace's triggers from one of your tables
    Untrack(track::Untrack),
    /// Forget the old deletes and touches that nodes catch up from. No entry is removed
    Prune(maintain::Prune),
    /// List the store's namespaces, or drop one
    Namespaces(remove::Namespaces),
    /// Remove all of Evenkeel from the store: the triggers on your tables, and then its own tables
    Uninstall(remove::Uninstall),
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
            Self::Log(command) => command.run(global).await,
            Self::History(command) => command.run(global).await,
            Self::Show(command) => command.run(global).await,
            Self::Revert(command) => command.run(global).await,
            Self::Purge(command) => command.run(global).await,
            Self::Retention(command) => command.run(global).await,
            Self::Sync(command) => command.run(global).await,
            Self::Doctor(command) => command.run(global).await,
            Self::Namespaces(command) => command.run(global).await,
            Self::Uninstall(command) => command.run(global).await,
            Self::Token(command) => command.run(global),
        }
    }
}
