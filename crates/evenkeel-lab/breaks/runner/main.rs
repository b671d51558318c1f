//! `evenkeel-lab simulate` and nothing else, for `scripts/breaks` to build in its scratch copy.

#![allow(dead_code, reason = "the modules serve the rest of the lab too")]

mod check;
mod history;
mod simulate;

fn main() -> std::process::ExitCode {
    simulate::command(&clap::Parser::parse())
}
