//! Making a prefix equal to a folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use evenkeel::{Commit, PastValue, Version};
use evenkeel_server::cli::wire;
use evenkeel_server::cli::wire::history::Diff;
use serde_json::json;

use super::write::Note;
use crate::arguments::Global;
use crate::diff::Unified;
use crate::failure;
use crate::output::entries;
use crate::target::Target;
use crate::transfer::{COMMIT_BYTES, folder, weight};

#[derive(clap::Args)]
pub struct Sync {
    /// The folder. Each file's path in it is a key, and names that begin with a dot are left out
    dir: PathBuf,

    /// What goes before each path. A slash is added if it ends in a letter or a digit
    #[arg(long)]
    prefix: String,

    /// Also delete the entries under the prefix that have no file, but for those with a name that begins with a dot
    #[arg(long)]
    delete: bool,

    /// Confirm --delete with an empty prefix, which is the whole namespace
    #[arg(long)]
    yes: bool,

    /// Print what would change, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// The same, and exit with 1 if anything would
    #[arg(long)]
    check: bool,

    /// Store each file's bytes as they are. Otherwise each is stored as UTF-8 with LF, and no byte-order mark
    #[arg(long)]
    binary: bool,

    /// Then wait, for up to 30s, until every server has the result
    #[arg(long, conflicts_with_all = ["dry_run", "check"])]
    settle: bool,

    #[command(flatten)]
    note: Note,
}

/// One entry that differs from its file.
#[derive(Default)]
struct Edit {
    old: Option<(Vec<u8>, Version)>,
    new: Option<Vec<u8>>,
}

impl Sync {
    pub async fn run(mut self, global: &Global) -> Result<()> {
        self.prefix.extend(self.prefix.ends_with(char::is_alphanumeric).then_some('/'));
        wire::check_prefix(&self.prefix)?;
        self.note.check()?;
        let files = folder::read(&self.dir, &self.prefix, self.binary).context("nothing was written")?;
        let is_trial = self.dry_run || self.check;
        // An empty prefix is most often a variable that was not set.
        ensure!(
            is_trial || !self.delete || self.yes || !self.prefix.is_empty(),
            "the prefix is empty, so this would delete from the whole namespace; name one, or add --yes"
        );
        // An empty folder is most often a checkout or a mount that failed.
        ensure!(
            is_trial || !self.delete || !files.is_empty(),
            "{:?} has no file, so nothing was deleted; to empty the prefix, use `evenkeel delete --prefix`",
            self.dir
        );
        let target = if is_trial { global.target_to_read().await? } else { global.target().await? };
        let (edits, read_at) = self.compare(&target, files, global).await?;
        if is_trial {
            return self.preview(edits, global);
        }
        let version = self.write(&target, &edits, read_at, global).await?;
        if self.settle {
            let settle = target.settle(Some(version), &self.prefix, super::write::SETTLE_WAIT);
            settle.await.with_context(|| format!("version {version} was written"))?;
        }
        let deleted = edits.values().filter(|edit| edit.new.is_none()).count();
        let written = edits.len() - deleted;
        let text = format!("wrote {} and deleted {deleted}, at version {version}", entries(written as u64));
        Ok(global.output().line(text, &json!({ "written": written, "deleted": deleted, "version": version }))?)
    }

    async fn compare(
        &self,
        target: &Target,
        files: BTreeMap<String, Vec<u8>>,
        global: &Global,
    ) -> Result<(BTreeMap<String, Edit>, Version)> {
        let mut edits: BTreeMap<_, _> =
            files.into_iter().map(|(key, new)| (key, Edit { old: None, new: Some(new) })).collect();
        let mut left_alone = 0;
        let version = target.scan(&self.prefix, |(key, value, version)| {
            match edits.get(key).map(|edit| edit.new.as_deref() == Some(value)) {
                Some(true) => drop(edits.remove(key)),
                None if key.starts_with("evenkeel/") => {}
                // Its file may be there, and was not read.
                None if key[self.prefix.len()..].split('/').any(|name| name.starts_with('.')) => {}
                None if !self.delete => left_alone += 1,
                _ => edits.entry(key.to_owned()).or_default().old = Some((value.into(), version)),
            }
            Ok(())
        });
        let version = version.await?;
        if left_alone > 0 {
            global.warn(&format!("no file is there for {}, which only --delete removes", entries(left_alone)))?;
        }
        Ok((edits, version))
    }

    fn preview(&self, edits: BTreeMap<String, Edit>, global: &Global) -> Result<()> {
        let past = |value: Option<Vec<u8>>| value.map_or(PastValue::Absent, PastValue::Value).into();
        let diff = |(key, Edit { old, new })| Diff { key, before: past(old.map(|(value, _)| value)), after: past(new) };
        let diffs: Vec<_> = edits.into_iter().map(diff).collect();
        let text: String = diffs.iter().map(|diff| Unified(diff).to_string()).collect();
        let summary = format!("{} would change", entries(diffs.len() as u64));
        // A reader that stops early must not turn drift into success.
        let printed = global.output().line(text + &summary, &json!({ "diffs": diffs }));
        ensure!(
            !self.check || diffs.is_empty(),
            "the store differs from the folder; run this without --check, or mend the folder"
        );
        Ok(printed?)
    }

    async fn write(
        &self,
        target: &Target,
        edits: &BTreeMap<String, Edit>,
        read_at: Version,
        global: &Global,
    ) -> Result<Version> {
        if edits.is_empty() {
            return Ok(read_at);
        }
        if edits.len() <= Commit::MAX_OPERATIONS {
            let whole = edits.iter().fold(Commit::new().if_unchanged(&self.prefix, read_at), add);
            match target.commit(self.note.add_to(whole)).await {
                Err(error) if failure::is_too_large(&error) => {}
                version => return version,
            }
        }
        global.warn("the changes are too many or too large for one commit, so servers will see them in steps")?;
        let (mut rest, mut version, mut done) = (edits.iter().peekable(), read_at, 0);
        while rest.peek().is_some() {
            let (mut commit, mut count, mut bytes) = (Commit::new(), 0, 0);
            // Its key is in a condition too.
            let size = |(key, edit): &(&String, &Edit)| {
                weight(key, edit.new.as_deref().unwrap_or_default()) + weight(key, &[])
            };
            while let Some(edit) =
                rest.next_if(|it| count == 0 || count < Commit::MAX_OPERATIONS && bytes + size(it) <= COMMIT_BYTES)
            {
                let guarded = match edit {
                    (key, Edit { old: Some((_, version)), .. }) => commit.if_version(key, *version),
                    (key, _) => commit.if_absent(key),
                };
                (commit, count, bytes) = (add(guarded, edit), count + 1, bytes + size(&edit));
            }
            let stopped =
                || format!("the sync stopped after {done} of {} changes, and it is safe to run it again", edits.len());
            version = target.commit(self.note.add_to(commit)).await.with_context(stopped)?;
            done += count;
        }
        Ok(version)
    }
}

fn add(commit: Commit, (key, edit): (&String, &Edit)) -> Commit {
    match &edit.new {
        Some(value) => commit.put(key, &value[..]),
        None => commit.delete(key),
    }
}
