//! A store on one primitive: *write the next slot, if it is empty*.
//!
//! The slots are a log of commands, which every process applies in order to a ledger of its own. So conditions are
//! judged the same everywhere, and the host needs no transaction and no clock.
//!
//! | Part | Job |
//! |---|---|
//! | `command`, `state` | What a slot can say, and what a log adds up to |
//! | `replica`, `driver`, `turns` | One process's copy, the task that reads and writes slots for it, and when that stands back |
//! | `blob`, `checkpoint` | What is too large for a slot, and letting old slots go |
//! | `log` | The backend |
//! | `paxos` | Slots on a host that has no conditional write |

mod blob;
mod checkpoint;
mod command;
mod driver;
mod log;
#[cfg(any(feature = "pd", feature = "__lab"))]
pub mod paxos;
mod replica;
mod state;
mod turns;
#[cfg(feature = "__lab")]
mod witness;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

pub use self::log::Log;
#[cfg(feature = "__lab")]
pub use self::witness::{Seen, Witness};
use super::Signal;
use super::faults::damaged;
use crate::model::{Id, Result};

/// The servers that keep one namespace's log.
#[async_trait]
pub trait SlotHost: Send + Sync + 'static {
    async fn connect(&self) -> Result<Arc<dyn Slots>>;

    /// As [`Signals::subscribe`](super::Signals::subscribe).
    async fn subscribe(&self, subscriber: Id) -> Result<BoxStream<'static, Result<Signal>>>;
}

/// One connection to a log. Each request has a deadline.
///
/// It must not outlast a restart of the host. A restore takes one, so what was once read on a connection stays true
/// for as long as that works.
#[async_trait]
pub trait Slots: Send + Sync + 'static {
    /// A check that sends nothing.
    fn is_open(&self) -> bool;

    async fn read(&self, at: Position) -> Result<Tail>;

    /// Offers a slot at a position that this connection has read. Any answer means that the matter is decided: the
    /// slot is written if it is first in the tail, and otherwise never will be.
    async fn write(&self, at: Position, slot: &Slot) -> Result<Tail>;

    /// Lets these slots go, and with them any earlier ones that come to hand.
    async fn trim(&self, slots: std::ops::Range<u64>) -> Result<()>;

    /// A part's name is never used for other bytes.
    async fn put_part(&self, name: &str, bytes: &[u8]) -> Result<()>;

    /// This and [`parts`](Self::parts) may be answered from an old copy.
    async fn part(&self, name: &str) -> Result<Option<Vec<u8>>>;

    async fn parts(&self) -> Result<Vec<String>>;

    async fn remove_part(&self, name: &str) -> Result<()>;

    async fn send(&self, signal: Signal) -> Result<()>;
}

/// A place between two slots. A restored host uses the same numbers again, so it names the slot before it too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The number of the slot that follows. The first is 0.
    pub next: u64,
    pub last: Id,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// Random.
    pub id: Id,
    pub body: Vec<u8>,
}

/// What follows a position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tail {
    /// These slots, and no other that was written before the request began.
    All(Vec<Slot>),
    /// These slots, and perhaps more.
    Some(Vec<Slot>),
    /// The position is not in the log: it has been trimmed, or a restore has discarded it.
    Gone,
}

/// The sizes that the simulation shrinks. Processes need not agree on them.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Commands share a slot up to this, and a larger one goes in parts.
    pub slot_bytes: usize,
    pub part_bytes: usize,
    /// The fewest slots between two checkpoints.
    pub checkpoint_slots: u64,
}

impl Default for Sizes {
    /// ZooKeeper takes under 1 MiB in a request.
    fn default() -> Self {
        Self { slot_bytes: 16 << 10, part_bytes: 512 << 10, checkpoint_slots: 256 }
    }
}

impl Position {
    pub fn after(self, slot: &Slot) -> Self {
        Self { next: self.next + 1, last: slot.id }
    }
}

impl Slot {
    /// The id, and then the body.
    pub(super) fn encode(&self) -> Vec<u8> {
        [&self.id.to_be_bytes()[..], &self.body].concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let (id, body) = bytes.split_first_chunk().ok_or_else(|| damaged("a slot with no id"))?;
        Ok(Self { id: Id::from_be_bytes(*id), body: body.to_vec() })
    }
}
