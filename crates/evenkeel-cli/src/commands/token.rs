//! Making a named token.

use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use evenkeel_server::cli::wire::Problem;
use evenkeel_server::cli::{self as server, NamedToken};
use serde_json::json;

use crate::arguments::Global;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rights").args(["read", "write", "sessions", "admin"]).required(true).multiple(true))]
pub struct Token {
    /// Its name, which is the author of its commits
    name: String,

    /// The file that `serve --tokens` reads. It gains the token's hash, and is made if it is missing
    #[arg(long, value_name = "FILE")]
    file: PathBuf,

    /// A prefix that it may read, or '' for everything. Repeat it for more
    #[arg(long, value_name = "PREFIX")]
    read: Vec<String>,

    /// A prefix that it may read and write
    #[arg(long, value_name = "PREFIX")]
    write: Vec<String>,

    /// Let it hold sessions and follow by name, as the Java and Python clients do
    #[arg(long)]
    sessions: bool,

    /// Let it evict, prune, verify, purge and set the retention
    #[arg(long)]
    admin: bool,
}

impl Token {
    pub fn run(self, global: &Global) -> Result<()> {
        let Self { name, file: path, read, write, sessions, admin } = self;
        let token = format!("ek_{:016x}{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?, getrandom::u64()?);
        let sha256 = server::Token::new(&token).map_err(Problem::invalid)?.sha256();
        let entry =
            format!("[[token]]\n{}", toml::to_string(&NamedToken { name, sha256, read, write, sessions, admin })?);
        let refuse = |cause| Problem::invalid(format!("nothing was added to {path:?}: {cause}"));
        NamedToken::all_in(&entry).map_err(refuse)?;

        let cannot = || format!("cannot add to {path:?}, which must be a UTF-8 file in a folder that exists");
        let (mut file, mut text) =
            (OpenOptions::new().read(true).append(true).create(true).open(&path).with_context(cannot)?, String::new());
        file.lock().and_then(|()| file.read_to_string(&mut text)).with_context(cannot)?;
        let addition = if text.is_empty() { entry } else { format!("\n{entry}") };
        NamedToken::all_in(&(text + &addition)).map_err(refuse)?;
        file.write_all(addition.as_bytes()).with_context(cannot)?;

        let mut output = global.output();
        output.line(&token, &json!({ "token": token }))?;
        if !global.json {
            output.note("Keep this token, since the file has only its hash. Then send each server SIGHUP.", &json!({}));
        }
        Ok(())
    }
}
