//! The programs and directories of servers.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::Kind;
use crate::process::{Launch, Process, find_program};

pub(super) const TEMPLATES_VARIABLE: &str = "EVENKEEL_TEST_TEMPLATES";

/// The first of `names` that is installed, or an error that names the Debian package to install.
pub(super) fn program(names: &[&str], package: &str) -> Result<PathBuf> {
    names.iter().find_map(|name| find_program(name)).with_context(|| {
        format!("{} is not installed: run scripts/test, or install Debian's {package} package", names.join(" or "))
    })
}

/// The first of `names` in the directory that `variable` names, if it is set.
pub(super) fn chosen_program(variable: &str, names: &[&str]) -> Result<Option<PathBuf>> {
    let Some(directory) = env::var_os(variable) else { return Ok(None) };
    let directory = std::path::absolute(directory)?;
    let found = names.iter().map(|name| directory.join(name)).find(|path| path.is_file());
    found
        .map(Some)
        .with_context(|| format!("{variable} is {}, which has no {}", directory.display(), names.join(" or ")))
}

/// A directory for everything that one server writes.
pub(super) fn home(kind: Kind) -> Result<TempDir> {
    let directory = tempfile::Builder::new().prefix(&format!("evenkeel-{kind}-")).tempdir()?;
    if matches!(kind, Kind::Postgres | Kind::Mysql) {
        hand_over(directory.path(), 0o700)?;
    }
    Ok(directory)
}

/// A command that works in `home`, and that no `PG*`, `MYSQL_*` or `ETCD*` variable can point at another server.
pub(super) fn command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).env("TMPDIR", home).env("HOME", home).env("LC_ALL", "C");
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["PG", "MYSQL_", "ETCD"].iter().any(|prefix| upper.starts_with(prefix)) || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command
}

/// Writes a file that only the unprivileged server may read.
pub(super) fn write(path: PathBuf, contents: impl AsRef<[u8]>) -> Result<String> {
    fs::write(&path, contents)?;
    hand_over(&path, 0o600)?;
    Ok(path.display().to_string())
}

/// Gives the server its own copy of a file, and returns the copy's path.
pub(super) fn import(file: &Path, home: &Path) -> Result<String> {
    write(home.join(file.file_name().context("the path names no file")?), fs::read(file)?)
}

/// Makes the data directory `data` by running `initialise`, or by copying what that made earlier in this test run.
pub(super) async fn initialise(initialise: &Command, data: &Path) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    initialise.get_program().hash(&mut hasher);
    let templates = env::var_os(TEMPLATES_VARIABLE).map(PathBuf::from);
    let template = templates.map(|directory| directory.join(format!("template-{:x}", hasher.finish())));
    if let Some(template) = template.as_ref().filter(|template| template.exists()) {
        return copy_tree(template, data).await;
    }
    Process::run(initialise, Launch::UNPRIVILEGED).await?;
    if let Some(template) = template {
        let draft = template.with_extension(fastrand::u64(..).to_string());
        copy_tree(data, &draft).await?;
        // This fails if another test got there first, and its template is as good.
        let _ = fs::rename(draft, template);
    }
    Ok(())
}

async fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    Process::run(Command::new("cp").arg("-Rp").args([from, to]), Launch::default()).await.map(drop)
}

fn hand_over(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
    let user = Launch::UNPRIVILEGED.user();
    Ok(chown(path, user, user)?)
}
