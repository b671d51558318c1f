//! A log in znodes. One znode is named for the log's end, and a slot is written by the `multi` that replaces it.

use std::ops::Range;

use async_trait::async_trait;
use futures_util::FutureExt;
use parking_lot::Mutex;
use zookeeper_client::{
    self as zk, Acls, Client, CreateMode, CreateOptions, MultiReadResult, MultiWriteError, MultiWriter, StateWatcher,
};

use crate::backend::faults::{busy, damaged, lost, namespace_gone};
use crate::backend::pool::answered;
use crate::backend::slots::{Position, Slot, Slots, Tail};
use crate::backend::{REQUEST_TIMEOUT, Signal};
use crate::model::{Error, Id, Result};

pub(super) const HINTS: &str = "hints";
pub(super) const END: &str = "end";
pub(super) const LOG: &str = "log";
pub(super) const PARTS: &str = "parts";
/// Written before each read that must be fresh, since a deposed leader can answer `sync`.
pub(super) const MARKER: &str = "marker";

/// How many slots are asked for before the log's end is known, and how many after.
const FIRST_SLOTS: u64 = 4;
const MOST_SLOTS: u64 = 128;
const DELETES_AT_ONCE: usize = 1000;

pub(super) struct Session {
    client: Client,
    root: String,
    create: CreateOptions<'static>,
    /// `None` once the connection has been interrupted. The client would go on, but the host may have been restored.
    unbroken: Mutex<Option<StateWatcher>>,
}

impl Session {
    pub(super) fn new(client: Client, root: &str, has_account: bool) -> Self {
        let create =
            CreateMode::Persistent.with_acls(if has_account { Acls::creator_all() } else { Acls::anyone_all() });
        Self { unbroken: Mutex::new(Some(client.state_watcher())), client, root: root.to_owned(), create }
    }

    fn path(&self, folder: &str, name: &str) -> String {
        format!("{}/{folder}/{name}", self.root).trim_end_matches('/').to_owned()
    }

    fn slot_path(&self, slot: u64) -> String {
        self.path(LOG, &format!("{slot:012}"))
    }

    fn end_path(&self, at: Position) -> String {
        self.path(END, &format!("{}-{:016x}", at.next, at.last))
    }

    /// Makes requests, if the connection is unbroken. `None` if a znode is missing, or is there and should not be.
    async fn ask<T, F: Future<Output = Result<T, zk::Error>>>(&self, send: impl FnOnce() -> F) -> Result<Option<T>> {
        if !self.is_open() {
            return Err(busy("the connection to ZooKeeper was interrupted; try again"));
        }
        let answer = send().map(|answer| match answer {
            Err(zk::Error::NoNode | zk::Error::NodeExists) => Ok(None),
            answer => answer.map(Some).map_err(error),
        });
        answered(REQUEST_TIMEOUT, answer).await
    }

    /// Returns whether the steps applied.
    async fn multi(&self, steps: impl FnOnce(&mut MultiWriter) -> Result<(), zk::Error>) -> Result<bool> {
        let send = || async {
            let mut multi = self.client.new_multi_writer();
            steps(&mut multi)?;
            multi.commit().await.map_err(|failure| match failure {
                MultiWriteError::RequestFailed { source } | MultiWriteError::OperationFailed { source, .. } => source,
            })
        };
        Ok(self.ask(send).await?.is_some())
    }

    /// The log's end, and then these slots. The request is sent before this returns.
    fn get(&self, slots: Range<u64>) -> impl Future<Output = Result<Vec<MultiReadResult>, zk::Error>> {
        let mut multi = self.client.new_multi_reader();
        let added = multi.add_get_children(&self.path(END, ""));
        let added = added.and_then(|()| slots.into_iter().try_for_each(|it| multi.add_get_data(&self.slot_path(it))));
        let sent = added.map(|()| multi.commit());
        async { sent?.await }
    }

    /// `first` is the answer to [`get`](Self::get) for the slots from `at`.
    async fn tail(&self, at: Position, first: Vec<MultiReadResult>) -> Result<Tail> {
        let Some((end, mut stored)) = split(first)? else { return Ok(Tail::Gone) };
        let rest = at.next + stored.len() as u64..end.next.min(at.next + MOST_SLOTS);
        if stored.len() as u64 == FIRST_SLOTS && !rest.is_empty() {
            let more = self.ask(|| self.get(rest)).await?.map(split).transpose()?.flatten();
            stored.extend(more.into_iter().flat_map(|(_, stored)| stored));
        }
        let (mut slots, mut reached) = (Vec::new(), at);
        for bytes in stored.iter().take(end.next.saturating_sub(at.next) as usize) {
            let (before, slot) = bytes.split_first_chunk().ok_or_else(|| damaged("a slot that is cut short"))?;
            if Id::from_be_bytes(*before) != reached.last {
                break;
            }
            let slot = Slot::decode(slot)?;
            reached = reached.after(&slot);
            slots.push(slot);
        }
        Ok(match () {
            () if reached == end => Tail::All(slots),
            () if slots.is_empty() => Tail::Gone,
            () => Tail::Some(slots),
        })
    }

    async fn children(&self, folder: &str) -> Result<Vec<String>> {
        let path = self.path(folder, "");
        Ok(self.ask(|| self.client.list_children(&path)).await?.unwrap_or_default())
    }
}

#[async_trait]
impl Slots for Session {
    fn is_open(&self) -> bool {
        let mut unbroken = self.unbroken.lock();
        unbroken.take_if(|state| {
            state.changed().now_or_never().is_some() || state.peek_state() != zk::SessionState::SyncConnected
        });
        unbroken.is_some()
    }

    async fn read(&self, at: Position) -> Result<Tail> {
        // A session's requests are served in order, so the two can travel together.
        let marker = self.path(MARKER, "");
        let send = || {
            let (written, read) = (self.client.set_data(&marker, &[], None), self.get(at.next..at.next + FIRST_SLOTS));
            async { written.await.and(read.await) }
        };
        match self.ask(send).await? {
            Some(first) => self.tail(at, first).await,
            None if at == Position::default() => Ok(Tail::All(Vec::new())),
            None => Ok(Tail::Gone),
        }
    }

    async fn write(&self, at: Position, slot: &Slot) -> Result<Tail> {
        let is_first = at == Position::default();
        if is_first {
            self.ask(|| self.client.mkdir(&self.root, &self.create)).await?;
        }
        let steps = |multi: &mut MultiWriter| {
            if is_first {
                for folder in [MARKER, END, LOG, PARTS, HINTS] {
                    multi.add_create(&self.path(folder, ""), &[], &self.create)?;
                }
            } else {
                multi.add_delete(&self.end_path(at), None)?;
            }
            multi.add_create(&self.end_path(at.after(slot)), &[], &self.create)?;
            multi.add_create(
                &self.slot_path(at.next),
                &[&at.last.to_be_bytes(), &slot.encode()[..]].concat(),
                &self.create,
            )
        };
        if self.multi(steps).await? {
            return Ok(Tail::Some(vec![slot.clone()]));
        }
        let after_refusal = async {
            let Some(first) = self.ask(|| self.get(at.next..at.next + FIRST_SLOTS)).await? else {
                return Ok(Tail::Gone);
            };
            match self.tail(at, first).await? {
                Tail::All(slots) if slots.is_empty() => Err(damaged("a slot beyond the end of the log")),
                Tail::All(slots) => Ok(Tail::Some(slots)),
                tail => Ok(tail),
            }
        };
        after_refusal.await.map_err(Error::harmless)
    }

    async fn trim(&self, slots: Range<u64>) -> Result<()> {
        let mut old: Vec<u64> = self.children(LOG).await?.iter().filter_map(|name| name.parse().ok()).collect();
        old.retain(|slot| *slot < slots.end);
        old.sort_unstable();
        for batch in old.chunks(DELETES_AT_ONCE) {
            // If a rival has deleted one of these, the next trim takes the rest.
            self.multi(|multi| batch.iter().try_for_each(|it| multi.add_delete(&self.slot_path(*it), None))).await?;
        }
        Ok(())
    }

    async fn put_part(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path(PARTS, name);
        self.ask(|| self.client.create(&path, bytes, &self.create)).await?.map(drop).ok_or_else(namespace_gone)
    }

    async fn part(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.ask(|| self.client.get_data(&self.path(PARTS, name))).await?.map(|(bytes, _)| bytes))
    }

    async fn parts(&self) -> Result<Vec<String>> {
        self.children(PARTS).await
    }

    async fn remove_part(&self, name: &str) -> Result<()> {
        self.ask(|| self.client.delete(&self.path(PARTS, name), None)).await.map(drop)
    }

    async fn send(&self, signal: Signal) -> Result<()> {
        // That signal's text is empty, which a name cannot be.
        let path = self.path(HINTS, &if signal == Signal::Vague { "vague".to_owned() } else { signal.encode() });
        let steps = |multi: &mut MultiWriter| {
            multi.add_create(&path, &[], &self.create)?;
            multi.add_delete(&path, None)
        };
        self.multi(steps).await?.then_some(()).ok_or_else(namespace_gone)
    }
}

/// The log's end, and the slots up to the first that is missing. `None` if the log has no end.
fn split(results: Vec<MultiReadResult>) -> Result<Option<(Position, Vec<Vec<u8>>)>> {
    let (mut end, mut slots) = (None, Vec::new());
    for result in results {
        match result {
            MultiReadResult::Children { children } => end = children.first().map(|it| position(it)).transpose()?,
            MultiReadResult::Data { data, .. } => slots.push(data),
            MultiReadResult::Error { err } if err != zk::Error::NoNode => return Err(error(err)),
            _ => break,
        }
    }
    Ok(end.map(|end| (end, slots)))
}

fn position(name: &str) -> Result<Position> {
    let parse = |(next, last): (&str, &str)| Some((next.parse().ok()?, Id::from_str_radix(last, 16).ok()?));
    let (next, last) = name.split_once('-').and_then(parse).ok_or_else(|| damaged("a stray znode at the log's end"))?;
    Ok(Position { next, last })
}

pub(super) fn error(cause: zk::Error) -> Error {
    match cause {
        zk::Error::AuthFailed => Error::incompatible(
            "ZooKeeper refused the account, or demands one; check the user, the password and the option sasl",
        ),
        zk::Error::NoAuth | zk::Error::InvalidAcl => Error::incompatible(
            "ZooKeeper denied permission; use the account and password that created the namespace, and let it create \
             under the URL's path",
        ),
        zk::Error::QuotaExceeded => Error::incompatible("ZooKeeper's quota on this path is used up; raise it"),
        zk::Error::Unimplemented => Error::incompatible("the server is too old; Evenkeel needs ZooKeeper 3.6 or later"),
        zk::Error::BadArguments(why) => Error::invalid(format!("ZooKeeper cannot use the URL's host or path: {why}")),
        zk::Error::Throttled => busy("ZooKeeper turned the request away, as it is overloaded; try again"),
        cause => lost(cause),
    }
}
