//! What ZooKeeper and PD share: their JVM, and backups of a member's data directory.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{Database, files};
use crate::process::{Launch, Process};

/// A file or folder that `scripts/install-servers` fetched.
pub(super) fn installed(name: &str) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let path = cache.context("there is no home directory")?.join("evenkeel/servers").join(name);
    ensure!(path.exists(), "{} is missing: run scripts/install-servers", path.display());
    Ok(path)
}

/// The program and its first arguments.
pub(super) fn java(database: &Database) -> Result<Vec<String>> {
    let program = installed("jdk11/bin/java")?.display().to_string();
    let usual = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true"];
    // A test is over before the optimising compiler would have paid for itself.
    let quick = (!database.options.durable).then_some("-XX:TieredStopAtLevel=1");
    let temporary = format!("-Djava.io.tmpdir={}", database.home().display());
    let arguments = usual.into_iter().chain(quick).map(str::to_owned).chain([temporary]);
    Ok([program].into_iter().chain(arguments).collect())
}

/// Relative to the server's home.
pub(super) fn data_directory(member: usize) -> String {
    format!("member{member}")
}

/// The leader's files, while it is frozen: what a snapshot of its disk would hold.
pub(super) async fn backup(database: &Database, file: &Path) -> Result<()> {
    let leader = database.leader().await?;
    let mut tar = files::command(&files::program(&["tar"], "tar")?, &database.home().join(data_directory(leader)));
    tar.args(["--exclude=myid", "--exclude=LOG*", "--owner=0", "--group=0", "--numeric-owner", "-czf"])
        .arg(file)
        .arg(".");
    database.freeze_member(leader).await?;
    let archived = Process::run(&tar, Launch::default()).await;
    database.thaw_member(leader)?;
    archived.map(drop)
}

pub(super) async fn restore(database: &Database, file: &Path) -> Result<()> {
    database.kill().await?;
    for member in 0..database.daemons.len() {
        let directory = database.home().join(data_directory(member));
        for entry in fs::read_dir(&directory)? {
            let path = entry?.path();
            if path.is_dir() {
                fs::remove_dir_all(path)?;
            }
        }
        let mut tar = files::command(&files::program(&["tar"], "tar")?, &directory);
        Process::run(tar.args(["--no-same-owner", "-xzf"]).arg(file), Launch::default()).await?;
    }
    database.boot().await
}
