//! Commands that make one commit.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel::{Commit, Version};
use evenkeel_server::cli::wire::{self, Problem};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::arguments::Global;
use crate::output::entries;
use crate::target::{Found, Target};

pub(super) const SETTLE_WAIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Put {
    /// The key: 1 to 1,024 bytes, with no control character
    key: String,
    /// The value: up to 1 MiB. Without it, standard input is read
    #[arg(allow_negative_numbers = true)]
    value: Option<OsString>,
    #[command(flatten)]
    options: WriteOptions,
}

impl Put {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_key(&self.key)?;
        let value = match self.value {
            Some(value) => value.into_encoded_bytes(),
            None => read_value().await?,
        };
        self.options.send(self.options.on_key(&self.key).put(&self.key, value), &self.key, global).await?;
        if self.key.starts_with("evenkeel/") {
            global.output().warn("Evenkeel keeps its own entries under evenkeel/; choose another prefix for yours");
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Delete {
    /// The key. It is no error if it has no entry
    key: String,
    /// Delete every entry whose key begins with KEY
    #[arg(long, conflicts_with = "if_absent")]
    prefix: bool,
    /// Do not ask, on a terminal, before an empty prefix deletes every entry
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    options: WriteOptions,
}

impl Delete {
    pub async fn run(self, global: &Global) -> Result<()> {
        if !self.prefix {
            return self.options.send(self.options.on_key(&self.key).delete(&self.key), &self.key, global).await;
        }
        let commit = self.options.on_prefix(&self.key).delete_prefix(&self.key);
        commit.check()?;
        let target = global.target().await?;
        // An empty prefix is most often a variable that was not set. Asking about others would stall scripts.
        if self.key.is_empty() && !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal() {
            confirm_deleting_all(&target).await?;
        }
        let (count, counted_at) = count(&target, &self.key).await?;
        let version = target.commit(commit).await?;
        // The store does not say how many it deleted, and another commit may have come between.
        let is_exact = version.revision() == counted_at.revision() + 1;
        let (about, field) = if is_exact { ("", "deleted") } else { ("about ", "deleted_about") };
        let said = format!("deleted {about}{}", entries(count));
        self.options.finish(&target, version, &self.key, global).await.with_context(|| said.clone())?;
        global.output().note(said, &json!({ field: count }));
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Touch {
    /// The key. No entry is altered
    key: String,
    /// Touch every key that begins with KEY
    #[arg(long, conflicts_with = "if_absent")]
    prefix: bool,
    #[command(flatten)]
    options: WriteOptions,
}

impl Touch {
    pub async fn run(self, global: &Global) -> Result<()> {
        let commit = if self.prefix {
            self.options.on_prefix(&self.key).touch_prefix(&self.key)
        } else {
            self.options.on_key(&self.key).touch(&self.key)
        };
        self.options.send(commit, &self.key, global).await
    }
}

/// What every write takes.
#[derive(clap::Args)]
struct WriteOptions {
    /// Write only if the entry is at this version; for a prefix, only if nothing under it has changed since
    #[arg(long, value_name = "VERSION")]
    if_version: Option<Version>,
    /// Write only if the key has no entry
    #[arg(long, conflicts_with = "if_version")]
    if_absent: bool,
    /// Then wait, for up to 30s, until every server has the write and holds no older pin on the key
    #[arg(long)]
    settle: bool,

    #[command(flatten)]
    note: Note,
}

impl WriteOptions {
    fn on_key(&self, key: &str) -> Commit {
        self.note.add_to(match self.if_version {
            Some(version) => Commit::new().if_version(key, version),
            None if self.if_absent => Commit::new().if_absent(key),
            None => Commit::new(),
        })
    }

    fn on_prefix(&self, prefix: &str) -> Commit {
        self.note.add_to(self.if_version.map_or_else(Commit::new, |since| Commit::new().if_unchanged(prefix, since)))
    }

    async fn send(&self, commit: Commit, key: &str, global: &Global) -> Result<()> {
        commit.check()?;
        let target = global.target().await?;
        self.finish(&target, target.commit(commit).await?, key, global).await
    }

    async fn finish(&self, target: &Target, version: Version, key: &str, global: &Global) -> Result<()> {
        print_version(global, target, version, self.settle.then_some(key)).await
    }
}

/// What the history is to say of a write.
#[derive(clap::Args)]
pub(super) struct Note {
    /// Why, for the history
    #[arg(long, short, value_name = "TEXT")]
    pub(super) message: Option<String>,

    /// Who, for the history. A named token's name takes its place [default: this user and host]
    #[arg(long, value_name = "NAME")]
    pub(super) author: Option<String>,
}

impl Note {
    pub(super) fn add_to(&self, commit: Commit) -> Commit {
        wire::noted(commit, self.author.clone(), self.message.clone())
    }

    pub(super) fn check(&self) -> evenkeel::Result<()> {
        self.add_to(Commit::new().touch_prefix("")).check()
    }
}

/// Ends a write, after settling under a prefix if there is one.
pub(super) async fn print_version(
    global: &Global,
    target: &Target,
    version: Version,
    settled: Option<&str>,
) -> Result<()> {
    if let Some(prefix) = settled {
        target
            .settle(Some(version), prefix, SETTLE_WAIT)
            .await
            .with_context(|| format!("version {version} was written"))?;
    }
    let printed = global.output().line(version, &wire::Committed { version });
    printed.with_context(|| format!("version {version} was written, but could not be printed"))
}

async fn count(target: &Target, prefix: &str) -> Result<(u64, Version)> {
    let mut count = 0;
    let add = |_: Found| {
        count += 1;
        Ok(())
    };
    let version = target.scan(prefix, add).await?;
    Ok((count, version))
}

async fn confirm_deleting_all(target: &Target) -> Result<()> {
    let (namespace, all) = (target.namespace().await?, entries(count(target, "").await?.0));
    write!(io::stderr(), "The prefix is empty. Delete everything in the namespace {namespace} ({all})? [y/N] ")?;
    let mut answer = String::new();
    BufReader::new(tokio::io::stdin()).read_line(&mut answer).await.context("cannot read the answer")?;
    ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "nothing was deleted; answer y, or give --yes");
    Ok(())
}

async fn read_value() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        let _ = writeln!(io::stderr(), "Type the value, then Ctrl-D.");
    }
    let mut value = Vec::new();
    let mut input = tokio::io::stdin().take(Commit::MAX_VALUE_BYTES as u64 + 1);
    input.read_to_end(&mut value).await.context("cannot read the value from standard input")?;
    if value.len() > Commit::MAX_VALUE_BYTES {
        return Err(Problem::value_too_large().into());
    }
    Ok(value)
}
