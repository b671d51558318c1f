//! The `evenkeel` binary: commands that talk to a store, and a server that runs a node behind an HTTP API.

mod arguments;
mod commands;
mod diff;
mod failure;
mod output;
mod target;
mod telemetry;
mod transfer;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::arguments::Arguments;
use crate::commands::Command;

/// How long the exit waits for a thread that is stuck in the store.
const EXIT_WAIT: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return failure::report_usage(&error),
    };
    let json = arguments.global.json;
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&error, json),
    }
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // An engine has one client, and may be one of many on a machine with many cores.
    if let Command::Engine(_) = arguments.command {
        runtime.worker_threads(2);
    }
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(arguments.command.run(&arguments.global));
    runtime.shutdown_timeout(EXIT_WAIT);
    result
}
