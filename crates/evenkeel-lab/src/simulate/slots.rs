//! A host like PD, for runs on a log of slots: keys with an unconditional put, and scans that may be old.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use evenkeel::Result;
use evenkeel::lab::paxos::{Disk, Geometry, Paxos};
use evenkeel::lab::{self, Head, Log, REQUEST_TIMEOUT, Seen, Signal, Signals, Sizes, SlotHost, Slots, Witness};
use futures_util::FutureExt;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::faults::Fault;
use super::link::{LONGEST_DELAY, Link, Traffic};
use super::machine::Machine;
use super::world::World;
use crate::history::What;

/// So small that every run goes round its lanes many times.
const GEOMETRY: Geometry = Geometry { segment_slots: 3, lanes: 2 };

type Keys = BTreeMap<String, Vec<u8>>;

pub(super) struct Host {
    keys: Arc<Mutex<Keys>>,
    /// What a deposed leader holds, while there is one.
    old: Mutex<Option<Keys>>,
    /// It reads each slot as it is decided, over a link that never fails.
    witness: Mutex<Witness>,
    direct: Paxos<Direct>,
    /// Who first offered each slot.
    offers: Mutex<BTreeMap<i64, Link>>,
}

pub(super) struct Backup(Keys, Witness);

struct Direct(Arc<Mutex<Keys>>);

struct Connection {
    link: Link,
    /// A restore restarts the host, which ends its connections.
    restores: u32,
}

impl Host {
    pub(super) fn new(machine: Arc<Machine>) -> Self {
        let keys = Arc::<Mutex<Keys>>::default();
        let direct = lab::paxos(Direct(keys.clone()), GEOMETRY, machine.clone());
        let witness = at_once(Witness::create(&direct, machine)).expect("an empty host takes a namespace");
        Self { keys, old: Mutex::default(), witness: Mutex::new(witness), direct, offers: Mutex::default() }
    }

    pub(super) fn log(&self, link: &Link, sizes: Sizes) -> Log {
        self.witness.lock().log(Box::new(link.clone()), link.machine.clone(), sizes)
    }

    pub(super) fn head(&self) -> Head {
        self.witness.lock().head()
    }

    /// From now on, some scans are answered as they would be now. `false` ends that.
    pub(super) fn set_deposed(&self, has_deposed_leader: bool) {
        *self.old.lock() = has_deposed_leader.then(|| self.keys.lock().clone());
    }

    /// It leaves out a slot that is being decided. That would be carried through after the restore, and the checkers
    /// take a version that a restore has discarded to be gone for good.
    pub(super) fn backup(&self) -> Backup {
        let (mut keys, witness) = (self.keys.lock().clone(), self.witness.lock().clone());
        let last = format!("{:016x}", witness.position().last);
        keys.retain(|key, _| key.split('/').nth(4) != Some(&last) || key.contains("/reader/"));
        Backup(keys, witness)
    }

    pub(super) fn restore(&self, Backup(keys, witness): &Backup) {
        (*self.keys.lock(), *self.witness.lock(), *self.old.lock()) = (keys.clone(), witness.clone(), None);
    }

    /// The offers hold links, which hold the world.
    pub(super) fn let_go(&self) {
        self.offers.lock().clear();
    }

    fn put(&self, link: &Link, key: &str, value: &[u8]) {
        self.keys.lock().insert(key.to_owned(), value.to_vec());
        if let Some(id) = value.first_chunk().filter(|_| key.ends_with("/accept")) {
            self.offers.lock().entry(i64::from_be_bytes(*id)).or_insert_with(|| link.clone());
        }
        if key.ends_with("/decide") {
            self.follow(&link.world);
        }
    }

    fn follow(&self, world: &World) {
        let floor = self.head().floor;
        let Ok(seen) = at_once(self.witness.lock().catch_up(&self.direct)) else {
            return world.note(None, What::Stuck { work: "the witness of the log".to_owned() });
        };
        for (slot, seen) in seen {
            let link = self.offers.lock()[&slot].clone();
            match seen {
                Seen::Commit(write, version) => link.witness(&write, version),
                Seen::Join => link.state.lock().joined = world.now(),
            }
        }
        if self.head().floor > floor {
            world.note_floor();
        }
    }
}

#[async_trait]
impl SlotHost for Link {
    async fn connect(&self) -> Result<Arc<dyn Slots>> {
        let restores = self.carry(Traffic::Other, REQUEST_TIMEOUT, |link| link.world.state.lock().restores).await?;
        Ok(Arc::new(lab::paxos(Connection { link: self.clone(), restores }, GEOMETRY, self.machine.clone())))
    }

    async fn subscribe(&self, subscriber: i64) -> Result<BoxStream<'static, Result<Signal>>> {
        Signals::subscribe(self, subscriber).await
    }
}

impl Connection {
    async fn ask<T: Send + 'static>(
        &self,
        traffic: Traffic,
        serve: impl Fn(&Link, &Host) -> T + Send + 'static,
    ) -> Result<T> {
        let served = self.link.carry(traffic, REQUEST_TIMEOUT, self.unless_restored(serve)).await;
        // One refusal says nothing of the earlier requests that made up a write.
        served
            .map_err(|error| if error.kind() == evenkeel::ErrorKind::Unavailable { lab::cut() } else { error })?
            .ok_or_else(lab::cut)
    }

    fn unless_restored<T, F: Fn(&Link, &Host) -> T>(&self, serve: F) -> impl FnOnce(&Link) -> Option<T> + use<T, F> {
        let restores = self.restores;
        move |link| {
            let is_same_host = link.world.state.lock().restores == restores;
            link.world.slots.as_ref().filter(|_| is_same_host).map(|host| serve(link, host))
        }
    }

    /// A write that may be made once more, much later.
    async fn write(&self, traffic: Traffic, serve: impl Fn(&Link, &Host) + Clone + Send + 'static) -> Result<()> {
        let written = self.ask(traffic, serve.clone()).await;
        let (link, world) = (self.link.clone(), &self.link.world);
        if written.is_ok() && world.strikes(Fault::WriteRepeated, link.node) {
            let again = self.unless_restored(serve);
            tokio::spawn(sleep(world.up_to(LONGEST_DELAY)).map(move |()| again(&link)));
        }
        written
    }
}

#[async_trait]
impl Disk for Connection {
    fn is_open(&self) -> bool {
        true
    }

    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        let traffic = if key.contains("/reader/") { Traffic::Pull } else { Traffic::Membership };
        let (key, value) = (key.to_owned(), value.to_vec());
        self.write(traffic, move |link, host| host.put(link, &key, &value)).await
    }

    async fn scan(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let prefix = prefix.to_owned();
        let serve = move |link: &Link, host: &Host| match host.old.lock().as_ref().filter(|_| link.world.chance(0.6)) {
            Some(old) => scan(old, &prefix),
            None => scan(&host.keys.lock(), &prefix),
        };
        self.ask(Traffic::Other, serve).await
    }

    /// In two halves, which others may see between.
    async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        for share in [2, 1] {
            let prefix = prefix.to_owned();
            let serve = move |_: &Link, host: &Host| {
                let keys = &mut host.keys.lock();
                let found = scan(keys, &prefix);
                found[..found.len() / share].iter().for_each(|(rest, _)| drop(keys.remove(&format!("{prefix}{rest}"))));
            };
            self.write(Traffic::Other, serve).await?;
        }
        Ok(())
    }

    async fn send(&self, signal: Signal) -> Result<()> {
        Signals::send(&self.link, signal).await
    }
}

#[async_trait]
impl Disk for Direct {
    fn is_open(&self) -> bool {
        true
    }

    async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.0.lock().insert(key.to_owned(), value.to_vec());
        Ok(())
    }

    async fn scan(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        Ok(scan(&self.0.lock(), prefix))
    }

    async fn delete_prefix(&self, prefix: &str) -> Result<()> {
        self.0.lock().retain(|key, _| !key.starts_with(prefix));
        Ok(())
    }

    async fn send(&self, _: Signal) -> Result<()> {
        Err(lab::refused())
    }
}

fn scan(keys: &Keys, prefix: &str) -> Vec<(String, Vec<u8>)> {
    let under = keys.range(prefix.to_owned()..).map_while(|(key, value)| Some((key.strip_prefix(prefix)?, value)));
    under.map(|(rest, value)| (rest.to_owned(), value.clone())).collect()
}

fn at_once<T>(call: impl Future<Output = T>) -> T {
    tokio::task::unconstrained(call).now_or_never().expect("the direct link answers at once")
}
