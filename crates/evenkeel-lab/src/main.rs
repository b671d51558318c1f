//! The lab's command line.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use evenkeel_lab::bench::Bench;

/// Tests and measures Evenkeel on throw-away databases.
#[derive(Parser)]
#[command(name = "evenkeel-lab")]
enum Command {
    /// Runs clusters on simulated time, with faults chosen by a seed, and checks the guarantees
    Simulate(evenkeel_lab::simulate::Options),
    /// Measures Evenkeel against its rivals
    #[command(subcommand)]
    Bench(Bench),
    /// Kills, freezes and cuts off real servers on a real database, and checks the guarantees
    Chaos(evenkeel_lab::chaos::Chaos),
    /// Runs a command with PostgreSQL and MySQL servers for its tests to share
    WithDatabases {
        /// The program and its arguments
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    match Command::parse() {
        Command::Simulate(options) => Ok(evenkeel_lab::simulate::command(&options)),
        Command::Bench(bench) => bench.run().await,
        Command::Chaos(chaos) => chaos.run().await,
        Command::WithDatabases { command } => evenkeel_lab::database::with_databases(&command).await,
    }
}
