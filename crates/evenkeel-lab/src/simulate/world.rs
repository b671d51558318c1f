//! All that one run shares: the true clock, the dice, the store, the data outside it, and the history.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use evenkeel::Version;
use evenkeel::lab::{self, Head, History as _, Memory, Pull};
use fastrand::Rng;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::faults::Fault;
use super::link::Subscriber;
use super::machine::Machine;
use super::plan::Plan;
use super::server::{Process, Server};
use super::slots;
use crate::history::{History, Nanos, NodeId, What, nanos};

pub(super) struct World {
    pub(super) plan: Plan,
    pub(super) memory: Memory,
    /// If there is one, it is the store, and `memory` is idle.
    pub(super) slots: Option<slots::Host>,
    pub(super) state: Mutex<State>,
    pub(super) history: Mutex<History>,
    began: Instant,
    last_reading: AtomicU64,
    last_number: AtomicU64,
    rng: Mutex<Rng>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) processes: Vec<Arc<Process>>,
    pub(super) subscribers: Vec<Subscriber>,
    pub(super) happened: BTreeSet<Fault>,
    /// When the last message that a fault has met will have arrived, or been given up.
    pub(super) troubled_until: Nanos,
    pub(super) backup: Option<Backup>,
    pub(super) restores: u32,
    /// The generation of each key's data outside the store.
    pub(super) outside: BTreeMap<&'static str, u64>,
    /// Outside writes under an intent, or with no trigger: when each began, its key and its generation.
    pub(super) unannounced: Vec<(Nanos, &'static str, u64)>,
    /// Versions that clients were given, to pass to other nodes.
    pub(super) versions: Vec<Version>,
    /// For each value that is being written under a pin's fence, that pin.
    pub(super) fenced: BTreeMap<String, What>,
}

pub(super) enum Backup {
    Memory(Box<Memory>),
    Slots(Box<slots::Backup>),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Storm,
    Healed,
    /// Healed, except that no hint arrives.
    Silent,
}

impl World {
    pub(super) fn new(plan: Plan) -> Arc<Self> {
        let (mut rng, began) = (Rng::with_seed(!plan.seed), Instant::now());
        let machine = Machine::new(rng.u64(..), 1.0, began);
        let world = Self {
            memory: lab::memory(machine.clone()),
            slots: plan.slots.map(|_| slots::Host::new(machine)),
            plan,
            state: Mutex::default(),
            history: Mutex::default(),
            began,
            last_reading: AtomicU64::new(0),
            last_number: AtomicU64::new(0),
            rng: Mutex::new(rng),
        };
        world.note(None, What::Stored { version: world.head().version, ops: Vec::new() });
        Arc::new(world)
    }

    /// No two readings are equal, so the history keeps the order of what happens in one instant.
    pub(super) fn now(&self) -> Nanos {
        let now = nanos(self.began.elapsed()).max(self.last_reading.load(Ordering::Relaxed) + 1);
        self.last_reading.store(now, Ordering::Relaxed);
        now
    }

    /// Records what began at `start`, and has just ended.
    pub(super) fn record(&self, start: Nanos, node: Option<NodeId>, what: What) {
        self.history.lock().record(start, self.now(), node, what);
    }

    pub(super) fn note(&self, node: Option<NodeId>, what: What) {
        self.record(self.now(), node, what);
    }

    pub(super) fn machine(&self, rate: f64) -> Arc<Machine> {
        Machine::new(self.below(u64::MAX), rate, self.began)
    }

    pub(super) fn head(&self) -> Head {
        let of_memory = || self.memory.pull(&Pull::about(Vec::new())).now_or_never()?.ok().map(|pulled| pulled.head);
        self.slots.as_ref().map(slots::Host::head).or_else(of_memory).expect("the memory store answers at once")
    }

    pub(super) fn note_floor(&self) {
        self.note(None, What::Floor { revision: self.head().floor.cast_unsigned() });
    }

    pub(super) fn back_up(&self) {
        let of_slots = self.slots.as_ref().map(|host| Backup::Slots(Box::new(host.backup())));
        self.state.lock().backup = of_slots.or_else(|| Some(Backup::Memory(Box::new(self.memory.backup()))));
    }

    /// From the newest backup, so that the store only ever goes back.
    pub(super) fn restore(&self) {
        let mut state = self.state.lock();
        match (&state.backup, &self.slots) {
            (Some(Backup::Memory(backup)), None) => self.memory.restore(backup),
            (Some(Backup::Slots(backup)), Some(host)) => host.restore(backup),
            _ => unreachable!("the store was backed up first"),
        }
        state.restores += 1;
    }

    pub(super) fn is_stormy(&self) -> bool {
        self.state.lock().phase == Phase::Storm
    }

    /// Every node that has started and whose process lives, the frozen among them.
    pub(super) fn servers(&self) -> Vec<Arc<Server>> {
        self.state.lock().processes.iter().filter_map(|process| process.server()).collect()
    }

    /// Asks every node what it would answer at this instant. For a frozen one, that is its first act on waking.
    pub(super) fn observe(&self) {
        self.servers().iter().for_each(|server| server.observe());
    }

    /// A number that no other call gives.
    pub(super) fn unique(&self) -> u64 {
        self.last_number.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn below(&self, limit: u64) -> u64 {
        self.rng.lock().u64(..limit)
    }

    pub(super) fn chance(&self, probability: f64) -> bool {
        self.rng.lock().f64() < probability
    }

    pub(super) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.rng.lock().usize(..choices.len())].clone()
    }

    pub(super) fn up_to(&self, most: Duration) -> Duration {
        most.mul_f64(self.rng.lock().f64())
    }

    pub(super) async fn pause(&self, most: Duration) {
        tokio::time::sleep(self.up_to(most)).await;
    }
}
