//! The `evenkeel` binary: commands that talk to a store, and a server that runs a node behind an HTTP API.

mod arguments;
mod commands;
mod failure;
mod output;
mod telemetry;
mod transfer;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

use crate::arguments::Arguments;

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
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(arguments.command.run(&arguments.global));
    runtime.shutdown_timeout(EXIT_WAIT);
    result
}
