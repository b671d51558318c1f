//! Commands that read entries from the store.

use std::io::Write;

use anyhow::Result;
use evenkeel::Version;
use evenkeel_server::cli::wire::{self, Problem};

use crate::arguments::Global;
use crate::output::Escaped;
use crate::target::Found;

#[derive(clap::Args)]
pub struct Get {
    /// The key. If it has no entry, the exit status is 1
    key: String,

    /// Print the value that it had at this version, from the history
    #[arg(long, value_name = "VERSION")]
    at: Option<Version>,
}

impl Get {
    pub async fn run(self, global: &Global) -> Result<()> {
        wire::check_key(&self.key)?;
        let target = global.target_to_read().await?;
        let entry = match self.at {
            Some(version) => target.get_at(&self.key, version).await?.map(|value| (value, version)),
            None => target.get(&self.key).await?,
        };
        let (value, version) = entry.ok_or_else(|| Problem::no_entry(&self.key))?;
        let mut output = global.output();
        if output.is_json {
            output.json(&wire::Entry::new(&self.key, &value, version))?;
            return Ok(output.bytes(b"\n")?);
        }
        Ok(output.bytes(&value)?)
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
        let target = global.target_to_read().await?;
        let mut output = global.output();
        if !output.is_json {
            let print = |(key, value, _): Found| -> Result<()> {
                let (key, value) = (Escaped::data(key.as_bytes()), Escaped::data(value));
                Ok(writeln!(output.stream, "{key}\t{value}")?)
            };
            target.scan(&prefix, print).await?;
            return Ok(output.stream.flush()?);
        }

        // The shape of a page of the HTTP API, written piece by piece so that memory stays bounded.
        output.stream.write_all(br#"{"entries":["#)?;
        let mut separator = "";
        let print = |(key, value, version): Found| -> Result<()> {
            output.stream.write_all(std::mem::replace(&mut separator, ",").as_bytes())?;
            Ok(output.json(&wire::Entry::new(key, value, version))?)
        };
        let version = target.scan(&prefix, print).await?;
        writeln!(output.stream, r#"],"version":"{version}","next":null}}"#)?;
        Ok(output.stream.flush()?)
    }
}
