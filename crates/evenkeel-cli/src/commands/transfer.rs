//! Commands that move many entries between the store and a file.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use evenkeel_server::cli::wire;
use serde_json::json;

use super::signals::stop_signal;
use super::write::Note;
use crate::arguments::Global;
use crate::output::entries;
use crate::target::Found;
use crate::transfer::{Exported, Format, Progress, Spool};

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines or one JSON array of {"key", "value"}, in UTF-8 or UTF-16. With -, standard input
    file: PathBuf,

    /// Read another tool's file
    #[arg(long)]
    format: Option<Format>,

    #[command(flatten)]
    note: Note,
}

impl Import {
    pub async fn run(self, global: &Global) -> Result<()> {
        self.note.check()?;
        let mut stop = std::pin::pin!(stop_signal()?);
        let checked = tokio::select! {
            checked = tokio::task::spawn_blocking(move || check(&self.file, self.format)) => checked?,
            () = &mut stop => Err(anyhow!("the import was interrupted")),
        };
        let mut spool = checked.context("nothing was imported")?;

        let total = spool.entries;
        let mut progress = Progress::new("imported", Some(total));
        let write = async {
            let target = global.target().await?;
            while let Some((commit, entries)) = spool.next_commit()? {
                target.commit(self.note.add_to(commit)).await?;
                progress.add(entries);
            }
            target.head().await
        };
        let written = tokio::select! {
            written = write => written,
            () = stop => Err(anyhow!("it was interrupted")),
        };
        let done = progress.done();
        drop(progress);
        let version = written.with_context(|| {
            format!("the import stopped after {done} of {total} entries, and it is safe to run it again")
        })?;
        if let Some((place, more)) = spool.nulls {
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            global.output().warn(&format!(
                r#"{place}{more}: a value of null was stored as the text null; write "null" if you mean that, or "" for an empty value"#
            ));
        }
        let text = format!("imported {}, at version {version}", entries(total));
        Ok(global.output().line(text, &json!({ "imported": total, "version": version }))?)
    }
}

fn check(path: &Path, format: Option<Format>) -> Result<Spool> {
    if path == Path::new("-") {
        return Spool::check(io::stdin(), format);
    }
    Spool::check(File::open(path).with_context(|| format!("cannot open {path:?}"))?, format)
}

#[derive(clap::Args)]
pub struct Export {
    /// What the keys begin with. Without it, every entry is exported
    prefix: Option<String>,
}

impl Export {
    pub async fn run(self, global: &Global) -> Result<()> {
        let prefix = self.prefix.unwrap_or_default();
        wire::check_prefix(&prefix)?;
        let target = global.target_to_read().await?;
        let mut output = global.output();
        let mut progress = Progress::new("exported", None).hide_if(io::stdout().is_terminal());
        let print = |(key, value, _): Found| -> Result<()> {
            output.json(&Exported { key, value: value.into() })?;
            progress.add(1);
            Ok(output.stream.write_all(b"\n")?)
        };
        let version = target.scan(&prefix, print).await.context("the export is not whole")?;
        output.stream.flush().context("the export is not whole")?;
        let exported = progress.done();
        drop(progress);
        if io::stderr().is_terminal() {
            writeln!(io::stderr(), "exported {exported} entries, at version {version}")?;
        }
        Ok(())
    }
}
