//! Finding the product's own binary.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

/// The `evenkeel` binary beside this program. Under `cargo run` it is built first, so that it is never out of date.
pub fn evenkeel_binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("evenkeel");
    if let Some(cargo) = std::env::var_os("CARGO") {
        let mut build = Command::new(cargo);
        build.args(["build", "--quiet", "--package", "evenkeel-cli", "--package", "evenkeel-lab", "--bin", "evenkeel"]);
        ensure!(build.args((!cfg!(debug_assertions)).then_some("--release")).status()?.success(), "the build failed");
    }
    ensure!(path.exists(), "{} is missing: build it with `cargo build --workspace`", path.display());
    Ok(path)
}
