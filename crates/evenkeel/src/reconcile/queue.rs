//! What one reconciler has done and has yet to do. Pure: the time comes in as an argument.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::ReconcileOptions;
use crate::mirror::Mirror;
use crate::model::{
    Change, ChangeKind, Entry, Error, FailingKey, KeyRange, LISTED, ReportedWork, Revision, Target, Version,
};
use crate::runtime::{Backoff, Moment};

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));

#[derive(Default)]
pub(super) struct Queue {
    prefix: String,
    pub(super) options: ReconcileOptions,
    pub(super) work_wanted: Arc<Notify>,
    /// What the handler has been given, and not told to remove.
    local: BTreeMap<String, Local>,
    /// Each with its need: it may not reflect that revision, nor any later one.
    pending: BTreeMap<String, Revision>,
    /// How many pending keys have each need.
    needs: BTreeMap<Revision, usize>,
    /// A pending key is in exactly one of these three.
    ready: VecDeque<String>,
    retries: BTreeSet<(Moment, String)>,
    /// With the need of any change that has come since the call began. A key that is being checked is here too.
    running: BTreeMap<String, Option<Revision>>,
    /// The pending keys that have a failure, whichever of the three they are in.
    failing: BTreeMap<String, Failure>,
    sweep: Sweep,
}

struct Local {
    created: Version,
    /// `None` if the last call did not finish, or what it made has been lost.
    applied: Option<Version>,
}

struct Failure {
    error: Error,
    attempts: u32,
    retry_at: Moment,
}

#[derive(Default)]
enum Sweep {
    RestingUntil(Moment),
    After(String),
    #[default]
    Checking,
}

pub(super) enum Call {
    Apply(Entry),
    Remove,
    Check,
}

impl Queue {
    pub(super) fn new(prefix: &str, options: ReconcileOptions, now: Moment) -> Self {
        Self { prefix: prefix.to_owned(), options, sweep: Sweep::RestingUntil(now + options.sweep), ..Self::default() }
    }

    /// `need` is the first revision that the pull covers: a key's last change may not have been its only one.
    pub(super) fn changed(&mut self, changes: &[Change], need: Revision) {
        for change in changes {
            match change.kind {
                ChangeKind::Put | ChangeKind::Delete if change.key.starts_with(&self.prefix) => {
                    self.enqueue(&change.key, need);
                }
                ChangeKind::DeletePrefix => self.enqueue_local(&change.key, need),
                _ => {}
            }
        }
    }

    /// Looks at every key again. Those that are unchanged cost no call.
    pub(super) fn reset(&mut self, mirror: &Mirror) {
        self.enqueue_local("", 0);
        self.pending.keys().cloned().collect::<Vec<_>>().iter().for_each(|key| self.enqueue(key, 0));
        mirror.range(KeyRange::under(&self.prefix)).for_each(|entry| self.enqueue(entry.key(), 0));
    }

    pub(super) fn oldest_need(&self) -> Option<Revision> {
        self.needs.keys().next().copied()
    }

    pub(super) fn last_error(&self, key: &str) -> Option<&Error> {
        Some(&self.failing.get(key)?.error)
    }

    /// Adds the unfinished keys to a report, or if they are many, the prefix and the first that are failing.
    pub(super) fn report(&self, work: &mut Vec<ReportedWork>) {
        let item = |key: &String, is_prefix, need| ReportedWork {
            target: Target { key: key.clone(), is_prefix },
            need,
            error: self.last_error(key).filter(|_| !is_prefix).map(Error::to_string),
            follower: None,
        };
        let room = LISTED.saturating_sub(work.len());
        if self.pending.len() <= room {
            work.extend(self.pending.iter().map(|(key, need)| item(key, false, *need)));
        } else {
            work.extend(
                self.failing.keys().take(room).filter_map(|key| Some(item(key, false, *self.pending.get(key)?))),
            );
            work.extend(self.oldest_need().map(|need| item(&self.prefix, true, need)));
        }
    }

    pub(super) fn failing_keys(&self, now: Moment) -> impl Iterator<Item = FailingKey> {
        self.failing.iter().map(move |(key, failure)| FailingKey {
            key: key.clone(),
            error: failure.error.clone(),
            attempts: failure.attempts,
            retry_in: failure.retry_at.since(now),
        })
    }

    /// The next call to make, or else when to ask again if nothing happens first.
    pub(super) fn next(&mut self, mirror: &Mirror, now: Moment) -> Result<(String, Call), Moment> {
        while self.running.len() < self.options.concurrency {
            let retry_at = self.admit_retries(now);
            let Some(key) = self.ready.pop_front() else {
                return self.next_check(now).map_err(|at| at.min(retry_at));
            };
            match self.call_for(&key, mirror.get(&key)) {
                Some(call) => {
                    self.running.insert(key.clone(), None);
                    return Ok((key, call));
                }
                None => self.set_pending(&key, None),
            }
        }
        Err(Moment::NEVER)
    }

    /// `jitter` is a fraction from 0 to 1.
    pub(super) fn failed(&mut self, key: &str, error: Error, now: Moment, jitter: f64) {
        let has_changed = self.running.remove(key).flatten().is_some();
        let attempts = self.failing.get(key).map_or(0, |failure| failure.attempts);
        let retry_at = if has_changed { now } else { now + RETRY.after(attempts, jitter) };
        self.failing.insert(key.to_owned(), Failure { error, attempts: attempts.saturating_add(1), retry_at });
        self.retries.insert((retry_at, key.to_owned()));
    }

    pub(super) fn applied(&mut self, key: &str, entry: &Entry) {
        self.local.insert(key.to_owned(), Local { created: entry.created(), applied: Some(entry.version()) });
        let again = self.running.remove(key).flatten();
        self.failing.remove(key);
        self.set_pending(key, again);
        self.ready.extend(again.map(|_| key.to_owned()));
    }

    /// The key stays pending, since it may have been created again.
    pub(super) fn removed(&mut self, key: &str) {
        self.local.remove(key);
        self.running.remove(key);
        self.failing.remove(key);
        self.ready.push_front(key.to_owned());
    }

    pub(super) fn checked(&mut self, key: &str, is_in_place: bool) {
        self.sweep = Sweep::After(key.to_owned());
        self.ready.extend(self.running.remove(key).flatten().map(|_| key.to_owned()));
        if !is_in_place && let Some(lost) = self.local.get_mut(key).and_then(|local| local.applied.take()) {
            self.enqueue(key, lost.revision);
        }
    }

    fn call_for(&mut self, key: &str, entry: Option<&Entry>) -> Option<Call> {
        match (self.local.get_mut(key), entry) {
            (None, None) => None,
            (Some(local), Some(entry)) if local.applied == Some(entry.version()) => None,
            (Some(local), entry) if entry.is_none_or(|entry| entry.created() != local.created) => {
                local.applied = None;
                Some(Call::Remove)
            }
            (_, entry) => entry.map(|entry| {
                self.local.insert(key.to_owned(), Local { created: entry.created(), applied: None });
                Call::Apply(entry.clone())
            }),
        }
    }

    /// The sweep checks one key at a time, and only when there is no other work to start.
    fn next_check(&mut self, now: Moment) -> Result<(String, Call), Moment> {
        let after = match &self.sweep {
            Sweep::RestingUntil(at) if *at > now => return Err(*at),
            Sweep::Checking => return Err(Moment::NEVER),
            Sweep::RestingUntil(_) => Bound::Unbounded,
            Sweep::After(key) => Bound::Excluded(key.as_str()),
        };
        let mut keys = self.local.range::<str, _>((after, Bound::Unbounded)).map(|(key, _)| key);
        let Some(key) = keys.find(|key| !self.pending.contains_key(*key)).cloned() else {
            self.sweep = Sweep::RestingUntil(now + self.options.sweep);
            return Err(now + self.options.sweep);
        };
        self.running.insert(key.clone(), None);
        self.sweep = Sweep::Checking;
        Ok((key, Call::Check))
    }

    /// Due retries join the back of the line, so that neither they nor new work can starve the other. Returns when
    /// the next may join.
    fn admit_retries(&mut self, now: Moment) -> Moment {
        while self.failing.len() - self.retries.len() < (self.options.concurrency / 2).max(1) {
            match self.retries.first() {
                None => break,
                Some((at, _)) if *at > now => return *at,
                Some(_) => self.ready.extend(self.retries.pop_first().map(|(_, key)| key)),
            }
        }
        Moment::NEVER
    }

    fn enqueue_local(&mut self, prefix: &str, need: Revision) {
        let keys = self.local.range::<str, _>((Bound::Included(prefix), Bound::Unbounded)).map(|(key, _)| key);
        let keys: Vec<_> = keys.take_while(|key| key.starts_with(prefix)).cloned().collect();
        keys.iter().for_each(|key| self.enqueue(key, need));
    }

    fn enqueue(&mut self, key: &str, need: Revision) {
        let before = self.pending.get(key).copied();
        let retry_at = self.failing.get_mut(key).map(|failure| std::mem::replace(&mut failure.retry_at, Moment::PAST));
        match self.running.get_mut(key) {
            Some(again) => *again = Some(again.map_or(need, |again| again.min(need))),
            // A new entry may be the cure, so a failing key does not sit out its backoff.
            None if before.is_none() || retry_at.is_some_and(|at| self.retries.remove(&(at, key.to_owned()))) => {
                self.ready.push_back(key.to_owned());
            }
            None => {}
        }
        if before.is_none_or(|before| need < before) {
            self.set_pending(key, Some(need));
        }
        self.work_wanted.notify_one();
    }

    /// Gives a key a need, or marks it as done.
    fn set_pending(&mut self, key: &str, need: Option<Revision>) {
        if let Some(old) = self.pending.remove(key)
            && let Some(count) = self.needs.remove(&old).filter(|count| *count > 1)
        {
            self.needs.insert(old, count - 1);
        }
        if let Some(need) = need {
            *self.needs.entry(need).or_default() += 1;
            self.pending.insert(key.to_owned(), need);
        }
    }
}

#[cfg(test)]
mod tests;
