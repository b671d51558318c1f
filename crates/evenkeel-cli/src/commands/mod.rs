//! The commands. Each is a type that holds its arguments, with a `run` method.

mod maintain;
mod read;
mod serve;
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
    /// Create the tables and the namespace, if they are missing
    Init(maintain::Init),
    /// Forget old history. No entry is removed
    Prune(maintain::Prune),
}

impl Command {
    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        match self {
            Self::Serve(command) => command.run(global).await,
            Self::Put(command) => command.run(global).await,
            Self::Get(command) => command.run(global).await,
            Self::List(command) => command.run(global).await,
            Self::Delete(command) => command.run(global).await,
            Self::Init(command) => command.run(global).await,
            Self::Prune(command) => command.run(global).await,
        }
    }
}
