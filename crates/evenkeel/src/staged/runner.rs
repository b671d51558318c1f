//! The task that finds staged changes, and drives those that it can claim.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::{PROGRESS_PREFIX, Record, StagedWork, Step};
use crate::coordination::Claim;
use crate::model::{Commit, ErrorKind, Result, Version, quoted};
use crate::node::Node;
use crate::runtime::{Backoff, user_code};

/// The most changes that one node drives at once, and the most that wait for a turn.
const AT_ONCE: usize = 16;
const WAITING: usize = 1000;

pub(super) async fn run(node: Node, prefix: String, work: impl StagedWork) {
    let (node, work, turns) = (&node, &work, &Semaphore::new(AT_ONCE));
    let mut feed = node.changes(&prefix).stream();
    let (mut keys, mut running) = (BTreeSet::new(), FuturesUnordered::new());
    // Listing has a future of its own, so that a slow store does not hold up the changes that are running.
    let mut listing = FuturesUnordered::new();
    let mut is_list_stale = false;
    loop {
        if listing.is_empty() && std::mem::take(&mut is_list_stale) {
            listing.push(list(node, &prefix));
        }
        tokio::select! {
            biased;
            Some(key) = running.next() => {
                keys.remove(&key);
                is_list_stale = true;
            }
            Some(found) = listing.next() => for key in found {
                if keys.len() < WAITING && keys.insert(key.clone()) {
                    running.push(Runner { node, work, turns, key }.run());
                }
            },
            changes = feed.next() => match changes {
                Some(_) => is_list_stale = true,
                None => return,
            },
            // A restore can bring back a change whose end was read from the store, and never reached the feed.
            () = node.shared().env().sleep(node.shared().settings().lease) => is_list_stale = true,
        }
    }
}

async fn list(node: &Node, prefix: &str) -> Vec<String> {
    loop {
        match node.store().list(prefix, None, WAITING).await {
            Ok(page) => {
                return page.entries.iter().map(|entry| entry.key()[PROGRESS_PREFIX.len()..].to_owned()).collect();
            }
            Err(_) => node.shared().env().sleep(node.shared().settings().poll).await,
        }
    }
}

struct Runner<'a, W> {
    node: &'a Node,
    work: &'a W,
    turns: &'a Semaphore,
    key: String,
}

impl<W: StagedWork> Runner<'_, W> {
    /// Returns the key once its change has ended, whoever drove it.
    async fn run(self) -> String {
        let shared = self.node.shared();
        let mut has_warned = false;
        while !self.take_turn(&mut has_warned).await {
            shared.env().sleep(shared.settings().poll / 2 + shared.env().jitter(shared.settings().poll / 2)).await;
        }
        self.key
    }

    /// Returns whether the change has ended.
    async fn take_turn(&self, has_warned: &mut bool) -> bool {
        let _turn = self.turns.acquire().await;
        match self.node.store().staged(&self.key).await {
            Ok(None) => return true,
            // Users can write here too.
            Err(error) if error.kind() == ErrorKind::Invalid => {
                if !std::mem::replace(has_warned, true) {
                    tracing::warn!(%error, "passing over an entry among the staged changes");
                }
                return false;
            }
            _ => {}
        }
        let Ok(Some(claim)) = self.node.claim(&self.progress_key()).await else { return false };
        tokio::select! {
            biased;
            () = claim.lost() => false,
            has_ended = self.drive(&claim) => has_ended,
        }
    }

    async fn drive(&self, claim: &Claim) -> bool {
        let env = self.node.shared().env();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        loop {
            let stepped = match self.node.store().read_progress(&self.key).await {
                Ok(None) => return true,
                Ok(Some((progress, version))) => self.step(claim, progress, version).await,
                Err(error) => Err(error),
            };
            match stepped {
                Ok(()) => backoff.reset(),
                // A change that keeps failing must not keep others from their turn.
                Err(_) if self.turns.available_permits() == 0 => return false,
                Err(error) => {
                    tracing::debug!(key = %quoted(&self.key), %error, "a step of a staged change failed; retrying");
                    env.back_off(&mut backoff).await;
                }
            }
        }
    }

    /// Settles, works and moves on. Every write is fenced, and made only if the progress is as it was read.
    async fn step(&self, claim: &Claim, mut progress: Record, version: Version) -> Result<()> {
        let (store, key) = (self.node.store(), self.key.as_str());
        let fenced = |commit: Commit| commit.if_fence(claim.fence());
        progress.attempts = progress.attempts.saturating_add(1);
        let version = store.write_progress(fenced(Commit::new()), key, version, Some(&progress)).await?;

        let prepare = async {
            self.node.settle(version).prefix(key).await?;
            let step = Step { key: self.key.clone(), progress: progress.clone(), fence: claim.fence() };
            let what = || "the work of a staged change".to_owned();
            let work = async { self.work.run(&step).await };
            let commit = user_code::run(self.node.shared().env(), Duration::MAX, what, work).await?;
            store.if_in_state(commit, key, progress.state()).await
        };
        let prepared = tokio::select! {
            biased;
            prepared = prepare => prepared,
            () = self.progress_moved(version) => return Ok(()),
        };
        let moved = async {
            let next =
                progress.next().map(|position| Record { position, attempts: 0, error: None, ..progress.clone() });
            let commit = match next.as_ref().map(Record::state) {
                None => prepared?,
                Some("") => prepared?.delete(key),
                Some(state) => prepared?.put(key, state),
            };
            store.write_progress(fenced(commit), key, version, next.as_ref()).await
        };
        let Err(error) = moved.await else { return Ok(()) };
        if progress.error.replace(error.to_string()).is_none() {
            tracing::warn!(key = %quoted(key), %error, "a staged change is held up; retrying until it is not");
        }
        store.write_progress(fenced(Commit::new()), key, version, Some(&progress)).await?;
        Err(error)
    }

    /// Waits until someone else has turned the change back, or deleted it.
    async fn progress_moved(&self, since: Version) {
        let key = self.progress_key();
        let mut feed = self.node.changes(&key).since(since).stream();
        while let Some(changes) = feed.next().await {
            // The news does not come twice, so a failed look is tried again.
            while changes.is_ok() {
                match self.node.store().get(&key).await {
                    Ok(Some(entry)) if entry.version() == since => break,
                    Ok(_) => return,
                    Err(_) => self.node.shared().env().sleep(self.node.shared().settings().poll).await,
                }
            }
        }
    }

    fn progress_key(&self) -> String {
        format!("{PROGRESS_PREFIX}{}", self.key)
    }
}
