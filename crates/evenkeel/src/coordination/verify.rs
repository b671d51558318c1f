//! Comparing every member's mirror with the store.
//!
//! The verifier copies the store at one version, and touches a key that names it. Each member that sees the touch
//! reports a digest of its mirror, leaving out the few keys that changed after that version. The verifier leaves out
//! the same keys, so both speak of one version though writes go on.

use std::time::Duration;

use crate::backend::{Pull, Standing};
use crate::mirror::{Loading, Mirror};
use crate::model::{AUDIT_REQUEST, Commit, Result, Version};
use crate::store::{Member, Store};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// How one member's mirror compares with the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Its keys, values and versions are the store's.
    Agrees,
    /// They are not. The usual cause is a write to Evenkeel's tables that was not a commit. Restart the member.
    Differs,
    /// It gave no digest in time.
    Silent,
}

impl Store {
    /// Compares each live member's mirror with the store, by a digest at one version, waiting up to `timeout`.
    ///
    /// It holds a copy of every entry while it runs, and touches a key under `evenkeel/verify/`.
    pub async fn verify(&self, timeout: Duration) -> Result<Vec<(Member, Verdict)>> {
        let mut roster = self.live_members().await?;
        let mut verdicts = Vec::new();
        let mut copy = Copy::load(self).await?;
        let give_up = self.env.now() + timeout;
        let mut ask_at = self.env.now();
        let mut asked: Vec<(Version, Mirror)> = Vec::new();
        roster.retain(|(row, report)| row.remaining.is_some() && !report.is_stopped);
        while !roster.is_empty() && (asked.is_empty() || self.env.now() < give_up) {
            if self.env.now() >= ask_at {
                copy.catch_up(self).await?;
                self.commit(Commit::new().touch(format!("{AUDIT_REQUEST}{}", copy.version))).await?;
                asked.push((copy.version, copy.mirror.clone()));
                ask_at = self.env.now() + ASK_AGAIN_AFTER;
            }
            self.env.sleep(Duration::from_millis(50)).await;
            let waiting = std::mem::take(&mut roster);
            // A member that has gone meanwhile is no longer live, and gets no verdict.
            for (row, report) in self.live_members().await? {
                if report.is_stopped || !waiting.iter().any(|(waited, _)| waited.id == row.id) {
                    continue;
                }
                let agrees = report.audit.as_ref().and_then(|audit| {
                    let (_, mirror) = asked.iter().find(|(version, _)| *version == audit.since)?;
                    Some(mirror.digest(&audit.prefixes, &audit.left_out) == audit.digest)
                });
                match agrees {
                    Some(true) => verdicts.push((Member::new(&row, report, copy.version), Verdict::Agrees)),
                    Some(false) => verdicts.push((Member::new(&row, report, copy.version), Verdict::Differs)),
                    None => roster.push((row, report)),
                }
            }
        }
        verdicts
            .extend(roster.into_iter().map(|(row, report)| (Member::new(&row, report, copy.version), Verdict::Silent)));
        verdicts.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(verdicts)
    }
}

struct Copy {
    version: Version,
    mirror: Mirror,
}

impl Copy {
    async fn load(store: &Store) -> Result<Self> {
        let (everything, mut loading) = ([String::new()], Loading::default());
        let load = store.scan_all(&everything, |entry| {
            loading.add(entry);
            true
        });
        Ok(Self { version: load.await?.version, mirror: loading.finish() })
    }

    async fn catch_up(&mut self, store: &Store) -> Result<()> {
        let pull = Pull { since: Some(self.version), mirror: [String::new()].into(), ..Pull::about(Vec::new()) };
        let pulled = store.pull(&pull).await?;
        if pulled.standing(self.version) == Standing::Known {
            self.version = pulled.head.version;
            self.mirror.apply(&pulled.changes, pulled.entries);
        } else {
            *self = Self::load(store).await?;
        }
        Ok(())
    }
}
