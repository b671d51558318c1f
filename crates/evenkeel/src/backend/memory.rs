//! A store in this process's memory: for tests, and the plainest statement of what a backend does.

mod outside;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;

use self::outside::Outside;
use super::*;
use crate::model::{Change, ChangeKind, Condition, KeyRange, Version};
use crate::runtime::{Env, Moment};

pub struct Memory {
    namespace: Id,
    env: Env,
    data: Mutex<Data>,
    subscribers: Mutex<Vec<(Id, mpsc::Sender<Signal>)>>,
}

#[derive(Clone)]
struct Data {
    head: Version,
    floor: Revision,
    report_request: Revision,
    entries: imbl::OrdMap<Vec<u8>, Entry>,
    /// The newest revision of each tombstone and of each entry's put, and the same again in order of revision.
    revisions: BTreeMap<(ChangeKind, String), Revision>,
    history: BTreeSet<(Revision, ChangeKind, String)>,
    commits: BTreeMap<Revision, CommitRecord>,
    requests: BTreeMap<[u8; 16], Revision>,
    outside: Outside,
    /// The entries that a restore has yet to load.
    withheld: Option<imbl::OrdMap<Vec<u8>, Entry>>,
    members: BTreeMap<Id, Member>,
}

#[derive(Clone)]
struct CommitRecord {
    version: Version,
    request: [u8; 16],
    fingerprint: Id,
    at: Moment,
}

#[derive(Clone)]
struct Member {
    record: MemberRecord,
    expires: Moment,
    is_evicted: bool,
}

impl Memory {
    pub(crate) fn create(namespace: &Namespace, env: Env) -> Self {
        let head = Version { namespace: namespace.new_id, revision: 0, commit: namespace.first_commit };
        let first = CommitRecord { version: head, request: [0; 16], fingerprint: 0, at: env.now() };
        let data = Data {
            head,
            floor: 0,
            report_request: 0,
            entries: imbl::OrdMap::new(),
            revisions: BTreeMap::new(),
            history: BTreeSet::new(),
            commits: BTreeMap::from([(0, first)]),
            requests: BTreeMap::new(),
            outside: Outside::default(),
            withheld: None,
            members: BTreeMap::new(),
        };
        Self { namespace: head.namespace, env, data: Mutex::new(data), subscribers: Mutex::default() }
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
        data.withheld.get_or_insert_with(|| std::mem::take(&mut data.entries));
    }

    pub fn release_entries(&self) {
        let data = &mut *self.data.lock();
        data.entries = data.withheld.take().unwrap_or_else(|| data.entries.clone());
    }

    /// The head and every entry, with no waiting.
    pub fn contents(&self) -> (Version, Vec<Entry>) {
        let data = self.data.lock();
        (data.head, data.entries.values().cloned().collect())
    }
}

impl Data {
    fn head(&self, now: Moment) -> Head {
        Head {
            version: self.head,
            floor: self.floor,
            report_request: self.report_request,
            inbox: self.outside.inbox.keys().next_back().copied(),
            has_expired_members: self.members.values().any(|member| member.expires <= now),
            is_whole: self.withheld.is_none(),
            tracking: self.outside.checked(now),
        }
    }

    fn knows(&self, version: Version) -> bool {
        self.commits.get(&version.revision).is_some_and(|record| record.version == version)
    }

    /// `None` if the store cannot tell.
    fn changes_since(&self, since: Version) -> Option<impl Iterator<Item = Change>> {
        let newer = self.history.range((since.revision.saturating_add(1), ChangeKind::DeletePrefix, String::new())..);
        (since.revision >= self.floor && self.knows(since))
            .then(|| newer.map(|(revision, kind, key)| Change { revision: *revision, kind: *kind, key: key.clone() }))
    }

    fn holds(&self, condition: &Condition, now: Moment) -> bool {
        match condition {
            Condition::Absent(key) => !self.entries.contains_key(key.as_bytes()),
            Condition::Present(key) => self.entries.contains_key(key.as_bytes()),
            Condition::At(key, version) => self.entries.get(key.as_bytes()).is_some_and(|e| e.version() == *version),
            Condition::Unchanged(prefix, since) => {
                self.changes_since(*since).is_some_and(|mut changes| !changes.any(|c| c.affects_prefix(prefix)))
            }
            Condition::Member(id) => self.members.get(id).is_some_and(|member| member.expires > now),
        }
    }

    fn record(&mut self, kind: ChangeKind, key: &str) {
        self.forget(kind, key);
        self.revisions.insert((kind, key.to_owned()), self.head.revision);
        self.history.insert((self.head.revision, kind, key.to_owned()));
    }

    fn forget(&mut self, kind: ChangeKind, key: &str) {
        if let Some(revision) = self.revisions.remove(&(kind, key.to_owned())) {
            self.history.remove(&(revision, kind, key.to_owned()));
        }
    }

    fn delete(&mut self, range: KeyRange) {
        for (key, entry) in self.entries.clone().range(range.start..range.end) {
            self.entries.remove(key);
            self.forget(ChangeKind::Put, entry.key());
        }
    }

    fn apply(&mut self, write: &Write, now: Moment) {
        let version = Version { revision: self.head.revision + 1, commit: write.commit, ..self.head };
        self.head = version;
        for op in write.ops.iter() {
            match op.kind {
                ChangeKind::DeletePrefix => self.delete(KeyRange::under(&op.key)),
                ChangeKind::Delete => self.delete(KeyRange::only(&op.key)),
                ChangeKind::Put => {
                    let created = self.entries.get(op.key.as_bytes()).map_or(version, Entry::created);
                    let entry = Entry::new(&op.key, &op.value, version, (created.revision, created.commit));
                    self.entries.insert(op.key.clone().into(), entry);
                }
                ChangeKind::Touch | ChangeKind::TouchPrefix => {}
            }
            self.record(op.kind, &op.key);
        }
        let record = CommitRecord { version, request: write.request, fingerprint: write.fingerprint, at: now };
        self.commits.insert(version.revision, record);
        self.requests.insert(write.request, version.revision);
    }
}

impl Backend for Memory {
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
        let (mut data, now) = (self.data.lock(), self.env.now());
        if data.withheld.is_some() {
            return Err(half_restored());
        }
        if let Some(record) = data.requests.get(&write.request).and_then(|revision| data.commits.get(revision)) {
            return Ok(Outcome::Replayed { version: record.version, fingerprint: record.fingerprint });
        }
        if let Some(index) = write.conditions.iter().position(|condition| !data.holds(condition, now)) {
            return Ok(Outcome::Refused(index));
        }
        if write.inbox.iter().filter_map(|id| data.outside.inbox.remove(id)).count() == 0 && !write.inbox.is_empty() {
            return Ok(Outcome::Taken);
        }
        data.apply(write, now);
        Ok(Outcome::Applied(data.head))
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        let data = self.data.lock();
        let mut pulled = Pulled::new(data.head(self.env.now()));
        pulled.known = pull.versions().filter(|version| data.knows(*version)).collect();
        pulled.changes = pull.since.and_then(|since| data.changes_since(since)).into_iter().flatten().collect();
        let puts = pulled.changes.iter().filter(|change| change.kind == ChangeKind::Put && pull.mirrors(&change.key));
        pulled.entries = puts.filter_map(|change| data.entries.get(change.key.as_bytes()).cloned()).collect();
        Ok(pulled)
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        let (head, entries) = {
            let data = self.data.lock();
            (data.head(self.env.now()), data.entries.clone())
        };
        for KeyRange { start, end } in scan.ranges.iter().cloned() {
            let batch = entries.range(start..end).take(scan.limit as usize).map(|(_, entry)| entry.clone()).collect();
            if batches.send(batch).await.is_err() {
                break;
            }
        }
        Ok(head)
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        let (data, now) = (&mut *self.data.lock(), self.env.now());
        let old = data.commits.range(data.floor + 1..).take_while(|(_, record)| record.at + older_than <= now).count();
        data.floor += old as Revision;
        let floor = data.floor;
        data.revisions.retain(|_, revision| *revision > floor);
        data.history.retain(|(revision, ..)| *revision > floor);
        for (_, record) in data.commits.extract_if(..floor, |_, record| record.at + RESEND_MEMORY <= now) {
            data.requests.remove(&record.request);
        }
        Ok(Pruned { commits: old as i64, has_more: false })
    }
}

#[async_trait]
impl Membership for Memory {
    async fn join(&self, record: &MemberRecord) -> Result<()> {
        let member = Member { record: record.clone(), expires: self.env.now() + record.lease, is_evicted: false };
        self.data.lock().members.insert(record.id, member);
        Ok(())
    }

    async fn renew(&self, record: &MemberRecord) -> Result<Renewal> {
        let now = self.env.now();
        Ok(match self.data.lock().members.get_mut(&record.id) {
            Some(member) if member.expires > now && member.record.sequence < record.sequence => {
                if member.is_evicted {
                    return Ok(Renewal::Evicted);
                }
                (member.record, member.expires) = (record.clone(), now + record.lease);
                Renewal::Renewed
            }
            _ => Renewal::Lost,
        })
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        let now = self.env.now();
        let row = |member: &Member| MemberRow {
            id: member.record.id,
            sequence: member.record.sequence,
            remaining: (member.expires > now).then(|| member.expires.since(now)),
            is_evicted: member.is_evicted,
            report: member.record.report.clone(),
        };
        Ok(self.data.lock().members.values().map(row).collect())
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        self.data.lock().members.retain(|id, member| !members.contains(&(*id, member.record.sequence)));
        Ok(())
    }

    async fn evict(&self, member: Id) -> Result<()> {
        self.data.lock().members.entry(member).and_modify(|member| member.is_evicted = true);
        Ok(())
    }

    async fn request_reports(&self, revision: Revision) -> Result<()> {
        let mut data = self.data.lock();
        data.report_request = data.report_request.max(revision);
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
