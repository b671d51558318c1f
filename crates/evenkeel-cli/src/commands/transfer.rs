//! Commands that move many entries between the store and a file.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use evenkeel_server::cli::wire;
use serde_json::json;

use super::signals::stop_signal;
use crate::arguments::Global;
use crate::output::entries;
use crate::transfer::{Exported, Progress, Spool};

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines or one JSON array of {"key", "value"}, in UTF-8 or UTF-16. With -, standard input
    file: PathBuf,
}

impl Import {
    pub async fn run(self, global: &Global) -> Result<()> {
        let mut stop = std::pin::pin!(stop_signal()?);
        let checked = tokio::select! {
            checked = tokio::task::spawn_blocking(move || check(&self.file)) => checked?,
            () = &mut stop => Err(anyhow!("the import was interrupted")),
        };
        let mut spool = checked.context("nothing was imported")?;

        let total = spool.entries;
        let mut progress = Progress::new("imported", Some(total));
        let write = async {
            let store = global.store().open().await?;
            while let Some((commit, entries)) = spool.next_commit()? {
                store.commit(commit).await?;
                progress.add(entries);
            }
            Ok(store.head().await?)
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
        if let Some((line, more)) = spool.nulls {
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            global.output().warn(&format!(
                r#"line {line}{more}: a value of null was stored as the text null; write "null" if you mean that, or "" for an empty value"#
            ));
        }
        let text = format!("imported {}, at version {version}", entries(total));
        Ok(global.output().line(text, &json!({ "imported": total, "version": version }))?)
    }
}

fn check(path: &Path) -> Result<Spool> {
    if path == Path::new("-") {
        return Spool::check(io::stdin());
    }
    Spool::check(File::open(path).with_context(|| format!("cannot open {path:?}"))?)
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
        let store = global.store_to_read().await?;
        let mut output = global.output();
        let mut progress = Progress::new("exported", None).hide_if(io::stdout().is_terminal());
        let print = |entry: evenkeel::Entry| -> Result<()> {
            output.json(&Exported::from(&entry))?;
            progress.add(1);
            Ok(output.stream.write_all(b"\n")?)
        };
        let version = store.scan(&prefix, print).await.context("the export is not whole")?;
        output.stream.flush().context("the export is not whole")?;
        let exported = progress.done();
        drop(progress);
        if io::stderr().is_terminal() {
            writeln!(io::stderr(), "exported {exported} entries, at version {version}")?;
        }
        Ok(())
    }
}
