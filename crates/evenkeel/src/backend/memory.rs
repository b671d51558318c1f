//! A store in this process's memory, for tests: a ledger, and the clock that ends its leases.

mod outside;

use std::ops::Range;

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;

use self::outside::Outside;
use super::journal::Row;
use super::ledger::{self, Entries, Ledger, Sightings};
use super::*;
use crate::model::Version;
use crate::runtime::{Env, Moment};

pub struct Memory {
    namespace: Id,
    env: Env,
    data: Mutex<Data>,
    subscribers: Mutex<Vec<(Id, mpsc::Sender<Signal>)>>,
}

#[derive(Clone)]
struct Data {
    ledger: Ledger,
    sightings: Sightings,
    outside: Outside,
    /// The entries that a restore has yet to load.
    withheld: Option<Entries>,
}

impl Memory {
    pub(crate) fn create(namespace: &Namespace, env: Env) -> Self {
        let head = Version { namespace: namespace.new_id, revision: 0, commit: namespace.first_commit };
        let ledger = Ledger::new(head, env.now().since(Moment::PAST));
        let data = Data { ledger, sightings: Sightings::default(), outside: Outside::default(), withheld: None };
        Self { namespace: head.namespace, env, data: Mutex::new(data), subscribers: Mutex::default() }
    }

    /// Serves one request, at one moment, by which the leases that have run out are ended.
    fn serve<T>(&self, request: impl FnOnce(&mut Data, Moment) -> T) -> T {
        let (data, now) = (&mut *self.data.lock(), self.env.now());
        let overdue = data.sightings.overdue(&data.ledger.members, now);
        data.ledger.members.expire(&overdue);
        let answer = request(data, now);
        data.sightings.update(&data.ledger.members, now);
        answer
    }
}

/// What an operator or an outside writer can do to a real database.
#[cfg(feature = "__lab")]
impl Memory {
    /// A copy of everything stored.
    pub fn backup(&self) -> Self {
        let data = Mutex::new(self.data.lock().clone());
        Self { namespace: self.namespace, env: self.env.clone(), data, subscribers: Mutex::default() }
    }

    pub fn restore(&self, backup: &Self) {
        let data = backup.data.lock().clone();
        *self.data.lock() = data;
    }

    /// Makes the store look as it does during a restore, before the entries' turn has come.
    pub fn withhold_entries(&self) {
        let data = &mut *self.data.lock();
        data.withheld.get_or_insert_with(|| std::mem::take(&mut data.ledger.entries));
    }

    pub fn release_entries(&self) {
        let data = &mut *self.data.lock();
        data.ledger.entries = data.withheld.take().unwrap_or_else(|| data.ledger.entries.clone());
    }

    /// The head and every entry, with no waiting.
    pub fn contents(&self) -> (Version, Vec<Entry>) {
        let ledger = &self.data.lock().ledger;
        (ledger.head().version, ledger.entries.values().cloned().collect())
    }
}

impl Data {
    fn head(&self, now: Moment) -> Head {
        Head {
            inbox: self.outside.inbox.keys().next_back().copied(),
            is_whole: self.withheld.is_none(),
            tracking: self.outside.checked(now),
            ..self.ledger.head()
        }
    }

    fn commit(&mut self, write: &Write, now: Moment, time: Duration) -> Result<Outcome> {
        if self.withheld.is_some() {
            return Err(half_restored());
        }
        if let Some(outcome) = self.ledger.objection(write) {
            return Ok(outcome);
        }
        if write.inbox.iter().filter_map(|id| self.outside.inbox.remove(id)).count() == 0 && !write.inbox.is_empty() {
            return Ok(Outcome::Taken);
        }
        Ok(Outcome::Applied(self.ledger.apply(write, now.since(Moment::PAST), time)))
    }
}

impl Backend for Memory {
    fn journal(&self) -> &dyn Journal {
        self
    }

    fn signals(&self) -> Option<&dyn Signals> {
        Some(self)
    }

    fn tracking(&self) -> Option<&dyn Tracking> {
        Some(self)
    }
}

#[async_trait]
impl History for Memory {
    fn namespace(&self) -> Id {
        self.namespace
    }

    async fn commit(&self, write: &Write) -> Result<Outcome> {
        self.serve(|data, now| data.commit(write, now, self.env.wall_clock()))
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        self.serve(|data, now| Ok(data.ledger.pull(pull, data.head(now))))
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        let (head, entries) = self.serve(|data, now| (data.head(now), data.ledger.entries.clone()));
        ledger::send(entries, scan, batches).await;
        Ok(head)
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        self.serve(|Data { ledger, .. }, now| {
            let commits = ledger.cut(older_than, now.since(Moment::PAST)).map_or(0, |cut| ledger.prune(cut));
            Ok(Pruned { commits, has_more: false })
        })
    }
}

#[async_trait]
impl Journal for Memory {
    async fn rows(&self, keys: Range<String>, limit: usize) -> Result<Vec<Row>> {
        Ok(self.data.lock().ledger.journal.get(keys, limit))
    }

    async fn put_row(&self, row: Row) -> Result<()> {
        self.data.lock().ledger.journal.put(row);
        Ok(())
    }

    async fn clear_rows(&self, keys: Range<String>) -> Result<()> {
        self.data.lock().ledger.journal.clear(keys);
        Ok(())
    }
}

#[async_trait]
impl Membership for Memory {
    async fn join(&self, record: &MemberRecord) -> Result<()> {
        self.serve(|data, _| data.ledger.members.join(record));
        Ok(())
    }

    async fn renew(&self, record: &MemberRecord) -> Result<Renewal> {
        Ok(self.serve(|data, _| data.ledger.members.renew(record)))
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        Ok(self.serve(|data, now| data.sightings.rows(&data.ledger.members, now)))
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        self.serve(|data, _| data.ledger.members.remove(members));
        Ok(())
    }

    async fn evict(&self, member: Id) -> Result<()> {
        self.serve(|data, _| data.ledger.members.evict(member));
        Ok(())
    }

    async fn request_reports(&self, revision: Revision) -> Result<()> {
        self.serve(|data, _| data.ledger.request_reports(revision));
        Ok(())
    }
}

#[async_trait]
impl Signals for Memory {
    async fn send(&self, signal: Signal) -> Result<()> {
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|(_, sender)| !sender.is_closed());
        for (id, sender) in subscribers.iter() {
            if !matches!(signal, Signal::Probe(subscriber) if subscriber != *id) {
                // A full queue loses the signal, as any store may.
                let _ = sender.try_send(signal);
            }
        }
        Ok(())
    }

    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        let (sender, mut receiver) = mpsc::channel(64);
        self.subscribers.lock().push((subscriber, sender));
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).boxed())
    }
}
