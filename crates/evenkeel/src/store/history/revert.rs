//! Undoing a commit.

use std::collections::BTreeSet;

use super::walk::Walk;
use super::writes;
use crate::model::{ChangeKind, Commit, Diff, Error, ErrorKind, PastValue, Result, Version, quoted};
use crate::store::Store;

const MOST_NAMED: usize = 10;

impl Store {
    /// Puts back all that a commit replaced, in one commit, and returns that one's version.
    ///
    /// It fails as [`Conflict`](ErrorKind::Conflict), and writes nothing, if any of those keys has changed since, or if the
    /// old values were not kept. To give an author or a message, commit what [`plan_revert`](Self::plan_revert) returns.
    pub async fn revert(&self, version: Version) -> Result<Version> {
        self.commit(self.plan_revert(version).await?).await
    }

    /// The commit that [`revert`](Self::revert) would make, with conditions that hold only while its keys stay as they are.
    pub async fn plan_revert(&self, version: Version) -> Result<Commit> {
        let record = self.record_before(version).await?;
        let refuse =
            |cause: String| Error::new(ErrorKind::Conflict, format!("version {version} cannot be reverted: {cause}"));
        let purged: Vec<_> =
            record.diffs.iter().filter(|diff| diff.before == PastValue::Purged).map(|diff| &diff.key).collect();
        match record.diffs.len() {
            _ if !record.has_values => {
                return Err(refuse(
                    "the values that it replaced were too many or too large to keep; restore them from a backup".into(),
                ));
            }
            _ if !purged.is_empty() => {
                return Err(refuse(format!(
                    "what it replaced has been purged for {}; write those anew",
                    named(&purged)
                )));
            }
            0 => return Err(refuse("it altered no entry".into())),
            1..=Commit::MAX_OPERATIONS => {}
            count => {
                return Err(refuse(format!(
                    "it altered {count} entries, and one commit takes 1,000; `evenkeel show` has their values"
                )));
            }
        }
        let changed = self.changed_since(version, &record.diffs).await?;
        if !changed.is_empty() {
            return Err(refuse(format!(
                "{} changed since; nothing was written, so see `evenkeel history` and write what you want by hand",
                named(&Vec::from_iter(changed))
            )));
        }
        let undo = |commit: Commit, Diff { key, before, after }| {
            let commit =
                if after == PastValue::Absent { commit.if_absent(&key) } else { commit.if_version(&key, version) };
            if let PastValue::Value(value) = before { commit.put(key, value) } else { commit.delete(key) }
        };
        Ok(record.diffs.into_iter().fold(Commit::new().message(format!("Revert {version}")), undo))
    }

    async fn changed_since<'a>(&self, version: Version, diffs: &'a [Diff]) -> Result<BTreeSet<&'a String>> {
        let entries = self.get_all(&diffs.iter().map(|diff| diff.key.clone()).collect()).await?;
        let left = |diff: &Diff| (diff.after != PastValue::Absent).then_some(version);
        let differ = diffs.iter().filter(|diff| entries.get(&diff.key).map(|entry| entry.version()) != left(diff));
        let mut changed: BTreeSet<_> = differ.map(|diff| &diff.key).collect();
        // A key that was written and deleted again looks as the commit left it.
        let deleted: Vec<_> =
            diffs.iter().filter(|diff| diff.after == PastValue::Absent).map(|diff| &diff.key).collect();
        let mut walk = Walk::from_head(self).await?;
        while !deleted.is_empty()
            && let Some(header) = walk.next(version.revision).await?
        {
            for change in header.open()?.2.iter().filter(|change| change.kind == ChangeKind::Put) {
                changed.extend(deleted.iter().filter(|key| writes(change, key)));
            }
        }
        Ok(changed)
    }
}

fn named(keys: &[&String]) -> String {
    let names: Vec<_> = keys.iter().take(MOST_NAMED).map(|key| quoted(key)).collect();
    let more = keys.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
