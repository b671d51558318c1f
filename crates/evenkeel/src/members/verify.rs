//! Comparing every member's mirror with the store.
//!
//! The verifier copies the store at one version, and touches a key that names it. Each member that sees the touch
//! reports a digest of its mirror, leaving out the few keys that changed after that version. The verifier leaves out
//! the same keys, so both speak of one version though writes go on.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::report::{Audit, Target};
use super::roster::Member;
use crate::backend::{Pull, Standing};
use crate::change::{Change, ChangeKind};
use crate::commit::Commit;
use crate::error::Result;
use crate::key::KeyRange;
use crate::node::{Loading, Mirror, Shared, State, View};
use crate::store::Store;
use crate::track::hex;
use crate::version::Version;

const REQUEST_PREFIX: &str = "evenkeel/verify/";
/// A member that would have to leave out more stays silent, and is asked again.
const MOST_LEFT_OUT: usize = 1000;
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
                self.commit(Commit::new().touch(format!("{REQUEST_PREFIX}{}", copy.version))).await?;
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
                    Some(digest(mirror, &audit.prefixes, &audit.left_out) == audit.digest)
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
        let mut loading = Loading::default();
        let load = store.scan_all(vec![KeyRange::under("")], |batch| {
            batch.into_iter().for_each(|entry| loading.add(entry));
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

impl Shared {
    /// The work of answering the newest request to verify among `changes`, if there is one.
    pub(crate) fn audit_for(
        self: &Arc<Self>,
        state: &State,
        changes: &[Change],
    ) -> Option<impl Future<Output = ()> + use<>> {
        let since: Version =
            changes.iter().rev().find_map(|change| change.key.strip_prefix(REQUEST_PREFIX))?.parse().ok()?;
        let mut changed = state.log.since(since.revision, "")?;
        changed.retain(|change| !matches!(change.kind, ChangeKind::Touch | ChangeKind::TouchPrefix));
        let left_out: Vec<_> =
            changed.into_iter().map(|c| Target { is_prefix: c.kind.is_prefix(), key: c.key }).collect();
        let (shared, view) = (self.clone(), self.view.load_full());
        (left_out.len() <= MOST_LEFT_OUT).then(|| answer(shared, view, since, left_out))
    }
}

async fn answer(shared: Arc<Shared>, view: Arc<View>, since: Version, left_out: Vec<Target>) {
    let work = move || {
        let digest = digest(&view.mirror, &view.prefixes, &left_out);
        Audit { since, prefixes: view.prefixes.to_vec(), left_out, digest }
    };
    let Ok(audit) = tokio::task::spawn_blocking(work).await else { return };
    {
        let mut state = shared.state.lock();
        state.membership.audit = Some(audit);
        shared.request_report(&mut state);
    }
    // Renewals need not carry it for ever.
    shared.env.sleep(ASK_AGAIN_AFTER * 4).await;
    shared.state.lock().membership.audit.take_if(|audit| audit.since == since);
}

/// Members of different releases must agree on this recipe.
fn digest(mirror: &Mirror, prefixes: &[String], left_out: &[Target]) -> String {
    let mut mirror = mirror.clone();
    let deletes = left_out.iter().map(|Target { key, is_prefix }| {
        let kind = if *is_prefix { ChangeKind::DeletePrefix } else { ChangeKind::Delete };
        Change { revision: 0, kind, key: key.clone() }
    });
    mirror.apply(&deletes.collect::<Vec<_>>(), Vec::new());
    let mut hasher = Sha256::new();
    for entry in prefixes.iter().flat_map(|prefix| mirror.range(KeyRange::under(prefix))) {
        let (version, created) = (entry.version(), entry.created());
        let lengths = [entry.key_bytes().len() as i64, entry.value().len() as i64];
        for number in [version.revision, version.commit, created.revision, created.commit].iter().chain(&lengths) {
            hasher.update(number.to_be_bytes());
        }
        hasher.update(entry.key_bytes());
        hasher.update(entry.value());
    }
    hex(&hasher.finalize()[..16])
}
