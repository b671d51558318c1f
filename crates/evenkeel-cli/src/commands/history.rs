//! Commands that read the history, and undo what it has.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use evenkeel::Version;
use evenkeel_server::cli::wire::history::{self, Gap, Record, RevertRequest};
use evenkeel_server::cli::{duration, wire};

use super::write::{Note, print_version};
use crate::arguments::Global;
use crate::diff::Unified;
use crate::output::Escaped;

const CHANGES_LISTED: usize = 10;

#[derive(clap::Args)]
struct Paging {
    /// The most commits to print
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,

    /// Begin below this revision, which is the middle part of a version
    #[arg(long, value_name = "REVISION")]
    before: Option<u64>,
}

#[derive(clap::Args)]
pub struct Log {
    /// What the keys begin with. Without it, every commit is printed
    prefix: Option<String>,

    #[command(flatten)]
    paging: Paging,
}

impl Log {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (prefix, Paging { limit, before }) = (self.prefix.unwrap_or_default(), self.paging);
        wire::check_prefix(&prefix)?;
        print_log(global, &global.target_to_read().await?.log(&prefix, before, limit.into()).await?)
    }
}

#[derive(clap::Args)]
pub struct History {
    /// The key
    key: String,

    #[command(flatten)]
    paging: Paging,
}

impl History {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_key(&self.key)?;
        let Paging { limit, before } = self.paging;
        print_log(global, &global.target_to_read().await?.history(&self.key, before, limit.into()).await?)
    }
}

#[derive(clap::Args)]
pub struct Show {
    /// The commit's version, as `log` prints it
    version: Version,
}

impl Show {
    pub async fn run(self, global: &Global) -> Result<()> {
        let record = global.existing_target().await?.show(self.version).await?;
        Ok(global.output().line(describe(&record, usize::MAX)?.trim_end_matches('\n'), &record)?)
    }
}

#[derive(clap::Args)]
pub struct Revert {
    /// The commit to undo, as `log` prints it
    version: Version,

    /// Then wait, for up to 30s, until every server has the old values
    #[arg(long)]
    settle: bool,

    #[command(flatten)]
    note: Note,
}

impl Revert {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (target, Note { author, message }) = (global.existing_target().await?, self.note);
        let version = target.revert(RevertRequest { version: self.version, author, message }).await?;
        let mut settled = None;
        if self.settle {
            // Pins on other keys need not be waited for.
            settled = Some(target.show(version).await.map_or(String::new(), |record| shared_start(&record).to_owned()));
        }
        print_version(global, &target, version, settled.as_deref()).await
    }
}

#[derive(clap::Args)]
pub struct Purge {
    /// The key. Its entry is left alone, so overwrite or delete that first
    key: String,
}

impl Purge {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_key(&self.key)?;
        let answer = global.existing_target().await?.purge(&self.key).await?;
        let text = format!("purged {} past {}", answer.purged, if answer.purged == 1 { "value" } else { "values" });
        Ok(global.output().line(text, &answer)?)
    }
}

#[derive(clap::Args)]
pub struct Retention {
    /// Forget commits that are older than this, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_age: Option<Duration>,

    /// Forget the oldest commits once the history is larger than this, such as 256MiB
    #[arg(long, value_name = "SIZE")]
    max_size: Option<ByteSize>,
}

impl Retention {
    pub async fn run(self, global: &Global) -> Result<()> {
        let (max_age_ms, max_bytes) =
            (self.max_age.map(|age| age.as_millis() as u64), self.max_size.map(|size| size.0));
        let limits = global.existing_target().await?.retention(history::Retention { max_age_ms, max_bytes }).await?;
        let age = humantime::format_duration(Duration::from_millis(limits.max_age_ms.unwrap_or_default()));
        let text = format!("history is kept for {age}, and up to {}", ByteSize(limits.max_bytes.unwrap_or_default()));
        Ok(global.output().line(text, &limits)?)
    }
}

fn print_log(global: &Global, log: &history::Log) -> Result<()> {
    let gap = |Gap { first, last }: &Gap| {
        let revisions =
            if first == last { format!("revision {first} is") } else { format!("revisions {first} to {last} are") };
        (*last, format!("{revisions} not on record: pruned, or written with history off or by release 0.1.0\n"))
    };
    let mut parts: Vec<_> = log.gaps.iter().map(gap).collect();
    for record in &log.records {
        parts.push((record.revision, describe(record, if record.diffs.is_empty() { CHANGES_LISTED } else { 0 })?));
    }
    parts.sort_by_key(|(revision, _)| std::cmp::Reverse(*revision));
    let text = parts.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n");
    let mut output = global.output();
    output.line(if text.is_empty() { "no commit is on record" } else { text.trim_end_matches('\n') }, log)?;
    if let Some(next) = log.next.filter(|_| !global.json) {
        output.note(format_args!("for older commits, add --before {next}"), &next.into());
    }
    Ok(())
}

/// The heading, the diffs, and up to `listed` of the changes that have no diff.
fn describe(record: &Record, listed: usize) -> Result<String> {
    let Record { version, time, author, .. } = record;
    let mut text = format!("{version}  {}  {}\n", Escaped::message(time), Escaped::message(author));
    record.message.lines().try_for_each(|line| writeln!(text, "    {}", Escaped::message(line)))?;
    if !record.has_values {
        text += "the values that it replaced were too many or too large to keep\n";
    }
    let others =
        record.changes.iter().filter(|it| record.diffs.binary_search_by(|diff| (*diff.key).cmp(&it.key)).is_err());
    let others: Vec<_> = others.filter(|_| listed > 0).collect();
    for change in others.iter().take(listed) {
        writeln!(text, "{} {}", Escaped::message(&change.op), Escaped::data(change.key.as_bytes()))?;
    }
    if others.len() > listed {
        writeln!(text, "and {} more", others.len() - listed)?;
    }
    record.diffs.iter().try_for_each(|diff| write!(text, "{}", Unified(diff)))?;
    Ok(text)
}

fn shared_start(record: &Record) -> &str {
    let shared = record.changes.iter().map(|change| &*change.key).reduce(|shared, key| {
        &shared[..shared.floor_char_boundary(shared.bytes().zip(key.bytes()).take_while(|(a, b)| a == b).count())]
    });
    shared.unwrap_or_default()
}
