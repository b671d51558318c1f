//! Commands that read entries from the store.

use std::io::Write;

use anyhow::Result;
use evenkeel_server::cli::wire::{self, Problem};

use crate::arguments::Global;
use crate::output::Escaped;

#[derive(clap::Args)]
pub struct Get {
    /// The key. If it has no entry, the exit status is 1
    key: String,
}

impl Get {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_key(&self.key)?;
        let entry = global.store_to_read().await?.get(&self.key).await?;
        let entry = entry.ok_or_else(|| Problem::no_entry(&self.key))?;
        let mut output = global.output();
        if output.is_json {
            output.json(&wire::Entry::from(&entry))?;
            return Ok(output.bytes(b"\n")?);
        }
        Ok(output.bytes(entry.value())?)
    }
}

#[derive(clap::Args)]
pub struct List {
    /// What the keys begin with. Without it, every entry is listed
    prefix: Option<String>,
}

impl List {
    pub async fn run(self, global: &Global) -> Result<()> {
        let prefix = self.prefix.unwrap_or_default();
        wire::check_prefix(&prefix)?;
        let store = global.store_to_read().await?;
        let mut output = global.output();
        if !output.is_json {
            let print = |entry: evenkeel::Entry| -> Result<()> {
                let (key, value) = (Escaped::data(entry.key().as_bytes()), Escaped::data(entry.value()));
                Ok(writeln!(output.stream, "{key}\t{value}")?)
            };
            store.scan(&prefix, print).await?;
            return Ok(output.stream.flush()?);
        }

        // The shape of a page of the HTTP API, written piece by piece so that memory stays bounded.
        output.stream.write_all(br#"{"entries":["#)?;
        let mut separator = "";
        let print = |entry: evenkeel::Entry| -> Result<()> {
            output.stream.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
            Ok(output.json(&wire::Entry::from(&entry))?)
        };
        let version = store.scan(&prefix, print).await?;
        writeln!(output.stream, r#"],"version":"{version}","next":null}}"#)?;
        Ok(output.stream.flush()?)
    }
}
