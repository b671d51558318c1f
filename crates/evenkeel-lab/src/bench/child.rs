//! Measures memory in a new process, where nothing that was freed earlier can hide an allocation.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::{cache, scale};

/// Each job prints two figures.
#[derive(Debug, clap::Subcommand)]
pub enum Job {
    /// Passes ten times a cache's capacity through it
    Churn { capacity: usize },
    /// Starts a node on the large catalog
    Mirror { url: String, entries: usize },
    /// Scans the large catalog into a plain hash map
    Map { url: String, entries: usize },
}

impl Job {
    pub(super) async fn run(self) -> Result<()> {
        let figures = match self {
            // On a worker, as a server's reads are.
            Self::Churn { capacity } => tokio::spawn(cache::churn(capacity)).await??,
            Self::Mirror { url, entries } => scale::load_mirror(&url, entries).await?,
            Self::Map { url, entries } => scale::load_map(&url, entries).await?,
        };
        println!("{}", serde_json::to_string(&figures)?);
        Ok(())
    }
}

/// Runs the [`Job`] with this command line, and returns its figures.
pub async fn ask(job: &[&str]) -> Result<[f64; 2]> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["bench", "child"]).args(job).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await?;
    ensure!(output.status.success(), "the child failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// This process's resident memory, without the pages of its executable.
pub fn resident_mebibytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status").context("measuring memory needs Linux's /proc")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
    Ok(kibibytes.context("the process's status has no RssAnon")?.parse::<f64>()? / 1024.0)
}
