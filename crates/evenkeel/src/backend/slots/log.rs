//! The backend: a write is a command in the log, and a read is answered from the copy once that has caught up.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use tokio::sync::mpsc;

use super::command::Command;
use super::replica::{Copy, Replica};
use super::state::{Answer, State};
use super::{Position, Sizes, Slot, SlotHost, Slots, checkpoint};
use crate::backend::faults::{busy, damaged, namespace_gone};
use crate::backend::journal::Row;
use crate::backend::*;
use crate::model::{Entry, Error, Id, Result, Revision, Version};
use crate::runtime::Env;

/// Every process holds the whole namespace, and a checkpoint writes all of it to a host that has other work.
const MAX_ENTRY_BYTES: usize = 64 << 20;

pub struct Log {
    namespace: Id,
    replica: Arc<Replica>,
}

impl Log {
    #[cfg(any(feature = "zookeeper", feature = "pd"))]
    pub(in crate::backend) async fn open(host: impl SlotHost, namespace: &Namespace, env: &Env) -> Result<Self> {
        let slots = host.connect().await?;
        let log =
            Self::new(Box::new(host), env.clone(), Sizes::default(), load_or_create(&*slots, namespace, env).await?);
        log.replica.copy.lock().connection = Some(slots.clone());
        // Writers that exit at once, as commands do, leave the checkpoints that fall to them unmade.
        let (due, at) = log.look(|copy| (copy.state.checkpoints_due(log.replica.sizes), copy.state.at));
        if due >= 2 && !checkpoint::was_begun_lately(&*slots, at, log.replica.sizes).await? {
            checkpoint::attempt(log.replica.clone()).await;
        }
        Ok(log)
    }

    pub(super) fn new(host: Box<dyn SlotHost>, env: Env, sizes: Sizes, state: State) -> Self {
        Self { namespace: state.namespace(), replica: Replica::new(host, env, sizes, state) }
    }

    fn look<T>(&self, look: impl FnOnce(&Copy) -> T) -> T {
        look(&self.replica.copy.lock())
    }

    /// Members that are overdue count as expired, so that someone asks for the list, which expires them.
    fn head(&self, copy: &Copy) -> Head {
        let head = copy.state.ledger.head();
        Head { has_expired_members: head.has_expired_members || !self.overdue(copy).is_empty(), ..head }
    }

    fn overdue(&self, copy: &Copy) -> Vec<(Id, i64)> {
        copy.sightings.overdue(&copy.state.ledger.members, self.replica.env.now())
    }

    async fn append(&self, command: Command) -> Result<Answer> {
        self.replica.append(command, REQUEST_TIMEOUT).await
    }

    /// This is judged before the write, so that what is refused takes no room. Writers may pass the limit together.
    async fn check_room(&self, write: &Write) -> Result<()> {
        let lacks_room = || self.look(|copy| copy.state.ledger.would_outgrow(write, MAX_ENTRY_BYTES));
        // A copy that is behind may show room that has gone, and a large write is worth asking first.
        let bytes: usize = write.ops.iter().map(|op| op.value.len()).sum();
        if lacks_room() || bytes > self.replica.sizes.slot_bytes {
            self.replica.catch_up(REQUEST_TIMEOUT).await.map_err(Error::harmless)?;
        }
        if !lacks_room() {
            return Ok(());
        }
        Err(Error::too_large(
            "the commit would take the namespace's keys and values past this store's limit of 64 MiB; delete entries, \
             or keep the data elsewhere and touch it",
        ))
    }
}

pub(super) async fn load_or_create(slots: &dyn Slots, namespace: &Namespace, env: &Env) -> Result<State> {
    if let Some(state) = checkpoint::load(slots).await? {
        return Ok(state);
    }
    if !namespace.may_create {
        return Err(namespace_gone());
    }
    let first = Version { namespace: namespace.new_id, revision: 0, commit: namespace.first_commit };
    let slot = Slot { id: env.new_id(), body: Command::Create(first, env.wall_clock()).encode() };
    slots.write(Position::default(), &slot).await?;
    checkpoint::load(slots).await?.ok_or_else(|| busy("the namespace vanished as it was being created; try again"))
}

fn mismatched() -> Error {
    damaged("a command that was answered as another")
}

impl Backend for Log {
    fn journal(&self) -> &dyn Journal {
        self
    }

    fn signals(&self) -> Option<&dyn Signals> {
        Some(self)
    }
}

#[async_trait]
impl History for Log {
    fn namespace(&self) -> Id {
        self.namespace
    }

    async fn commit(&self, write: &Write) -> Result<Outcome> {
        self.check_room(write).await?;
        let command = Command::Commit(write.clone(), self.replica.env.wall_clock());
        let Answer::Commit(outcome) = self.replica.append(command, write.timeout).await? else {
            return Err(mismatched());
        };
        Ok(outcome)
    }

    async fn pull(&self, pull: &Pull) -> Result<Pulled> {
        self.replica.catch_up(pull.timeout).await?;
        Ok(self.look(|copy| copy.state.ledger.pull(pull, self.head(copy))))
    }

    async fn scan(&self, scan: &Scan, batches: mpsc::Sender<Vec<Entry>>) -> Result<Head> {
        self.replica.catch_up(scan.timeout).await?;
        let (head, entries) = self.look(|copy| (self.head(copy), copy.state.ledger.entries.clone()));
        ledger::send(entries, scan, batches).await;
        Ok(head)
    }

    async fn prune(&self, older_than: Duration) -> Result<Pruned> {
        self.replica.catch_up(REQUEST_TIMEOUT).await?;
        let now = self.replica.env.wall_clock();
        let Some(cut) = self.look(|copy| copy.state.ledger.cut(older_than, now)) else { return Ok(Pruned::default()) };
        let Answer::Pruned(commits) = self.append(Command::Prune(cut)).await? else { return Err(mismatched()) };
        // The host gets its room back only with the next checkpoint.
        let worth = self.replica.sizes.slot_bytes;
        if self.look(|Copy { state, .. }| state.checkpoint.bytes > (2 * state.ledger.image_bytes() + worth) as u64) {
            checkpoint::attempt(self.replica.clone()).await;
        }
        Ok(Pruned { commits, has_more: false })
    }
}

#[async_trait]
impl Journal for Log {
    async fn rows(&self, keys: Range<String>, limit: usize) -> Result<Vec<Row>> {
        self.replica.catch_up(REQUEST_TIMEOUT).await?;
        Ok(self.look(|copy| copy.state.ledger.journal.get(keys, limit)))
    }

    async fn put_row(&self, row: Row) -> Result<()> {
        self.append(Command::PutRow(row)).await.map(drop)
    }

    async fn clear_rows(&self, keys: Range<String>) -> Result<()> {
        self.append(Command::ClearRows(keys)).await.map(drop)
    }
}

#[async_trait]
impl Membership for Log {
    async fn join(&self, record: &MemberRecord) -> Result<()> {
        self.append(Command::Join(record.clone())).await.map(drop)
    }

    async fn renew(&self, record: &MemberRecord) -> Result<Renewal> {
        let Answer::Renewal(renewal) = self.append(Command::Renew(record.clone())).await? else {
            return Err(mismatched());
        };
        Ok(renewal)
    }

    async fn members(&self) -> Result<Vec<MemberRow>> {
        self.replica.catch_up(REQUEST_TIMEOUT).await?;
        let overdue = self.look(|copy| self.overdue(copy));
        if !overdue.is_empty() {
            self.append(Command::Expire(overdue)).await?;
        }
        Ok(self.look(|copy| copy.sightings.rows(&copy.state.ledger.members, self.replica.env.now())))
    }

    async fn remove(&self, members: &[(Id, i64)]) -> Result<()> {
        self.append(Command::Remove(members.to_vec())).await.map(drop)
    }

    async fn evict(&self, member: Id) -> Result<()> {
        self.append(Command::Evict(member)).await.map(drop)
    }

    async fn request_reports(&self, revision: Revision) -> Result<()> {
        self.append(Command::RequestReports(revision)).await.map(drop)
    }
}

#[async_trait]
impl Signals for Log {
    async fn send(&self, signal: Signal) -> Result<()> {
        let slots = self.replica.connection().await?;
        slots.send(signal).await.inspect_err(|_| self.replica.discard(&slots))
    }

    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>> {
        self.replica.host.subscribe(subscriber).await
    }
}
