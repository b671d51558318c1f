//! Benchmarks. Each measures, prints what it found, and fails if that misses its target.

pub mod read;
pub mod storm;

use anyhow::Result;
use evenkeel::{Commit, Store};

use self::storm::Storm;
use crate::{Database, Kind};

/// A benchmark, as the command line names it.
#[derive(Debug, clap::Subcommand)]
pub enum Bench {
    /// Counts hints and reloads while 10 nodes make 1,000 changes to 5,000 entries in 60 s
    Storm {
        /// The kind of throw-away database to run on
        #[arg(long)]
        store: Kind,
        /// Runs a storm of a few seconds
        #[arg(long)]
        quick: bool,
    },
    /// Times a default read of one of 5,000 keys against a plain hash map, on 1 thread and on 2
    Read {
        /// Takes a few short samples, and does not judge them
        #[arg(long)]
        quick: bool,
    },
}

impl Bench {
    /// Runs the benchmark, and prints to standard output.
    pub async fn run(self) -> Result<()> {
        if cfg!(debug_assertions) {
            eprintln!("This is a debug build, so its times mean little: use cargo run --release.");
        }
        match self {
            Self::Storm { store, quick } => {
                let storm = if quick { Storm::QUICK } else { Storm::FULL };
                let outcome = storm.run(&Database::builder(store).durable().start().await?).await?;
                println!("{storm}, on {store}\n{outcome}");
                outcome.check(storm.duration)
            }
            Self::Read { quick } => {
                let outcome = read::run(quick).await?;
                println!("{outcome}");
                if quick { Ok(()) } else { outcome.check() }
            }
        }
    }
}

/// The key of the catalog's element with this number.
fn key(number: usize) -> String {
    format!("graphs/g{}/labels/{number:06}", number % 10)
}

/// About 200 bytes of JSON, as a schema element might be.
fn value(number: usize, status: usize) -> String {
    format!(r#"{{"id":{number},"status":{status},"properties":"{}"}}"#, "p".repeat(160))
}

/// Writes a catalog of this many elements.
async fn seed(store: &Store, entries: usize) -> Result<()> {
    for start in (0..entries).step_by(Commit::MAX_OPERATIONS) {
        let numbers = start..entries.min(start + Commit::MAX_OPERATIONS);
        store.commit(numbers.fold(Commit::new(), |commit, n| commit.put(key(n), value(n, 0)))).await?;
    }
    Ok(())
}
