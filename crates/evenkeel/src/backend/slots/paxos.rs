//! Slots on a host that has no conditional write, and whose reads may be old: Disk Paxos, with that host as the one disk.
//!
//! Writes to the host are ordered, so a scan that shows the key which the caller has just put also shows every put
//! before it. Only such a scan is trusted to show that something is absent. `lane` and `proposer` decide, and this file
//! does their I/O.

mod key;
mod lane;
mod proposer;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

#[cfg(feature = "__lab")]
pub use self::key::{Ballot, Phase};
pub use self::key::{Geometry, Key};
pub use self::lane::{Lane, Sight};
pub use self::proposer::{Proposer, Step};
use super::{Position, Slot, Slots, Tail};
use crate::backend::faults::lost;
use crate::backend::{REQUEST_TIMEOUT, Signal};
use crate::model::{Error, ErrorKind, Id, Result};
use crate::runtime::{Backoff, Env};

/// After this many scans that lack the caller's own key, the server is taken for a deposed leader.
const SCANS: usize = 3;
/// Each connection leaves a marker, and where nothing is written no trim comes to take those away.
const MOST_MARKERS: usize = 128;

/// One connection to keys and values. A write that failed may yet take effect, at any time and more than once.
#[async_trait]
pub trait Disk: Send + Sync + 'static {
    fn is_open(&self) -> bool;

    async fn put(&self, key: &str, value: &[u8]) -> Result<()>;

    /// One snapshot, which may be old. The keys are given without the prefix.
    async fn scan(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>>;

    /// A scan may see a part of this.
    async fn delete_prefix(&self, prefix: &str) -> Result<()>;

    async fn send(&self, signal: Signal) -> Result<()>;
}

pub struct Paxos<D> {
    disk: D,
    geometry: Geometry,
    env: Env,
    /// Names this connection's markers.
    reader: Id,
    has_found_head: AtomicBool,
}

impl<D: Disk> Paxos<D> {
    pub(crate) fn new(disk: D, geometry: Geometry, env: Env) -> Self {
        Self { disk, geometry, reader: env.new_id(), has_found_head: AtomicBool::new(false), env }
    }

    async fn put(&self, key: Key, value: &[u8]) -> Result<()> {
        self.disk.put(&key.path(self.geometry), value).await
    }

    /// The lane that has this slot.
    async fn scan(&self, slot: u64) -> Result<Lane> {
        let pairs = self.disk.scan(&self.geometry.lane_path(self.geometry.segment(slot))).await?;
        let pairs = pairs.into_iter().map(|(path, value)| Ok((Key::parse(&path, self.geometry)?, value)));
        Ok(Lane { geometry: self.geometry, keys: pairs.collect::<Result<_>>()? })
    }

    /// Puts a marker beside the slot, and scans, until `judge` trusts what it sees.
    async fn trusted<T>(&self, slot: u64, judge: impl Fn(&Lane, bool) -> Result<Option<T>>) -> Result<T> {
        // A marker may be overwritten or deleted, as that can only make a good scan look old.
        let segment = self.geometry.segment(slot);
        let (marker, nonce) = (Key::Marker { segment, reader: self.reader }, self.env.random().to_be_bytes());
        for _ in 0..SCANS {
            self.put(marker, &nonce).await?;
            let lane = self.scan(slot).await?;
            if lane.markers(segment) > MOST_MARKERS {
                self.disk.delete_prefix(&self.geometry.markers_path(segment)).await?;
            }
            if let Some(judgement) = judge(&lane, lane.shows(marker, &nonce))? {
                return Ok(judgement);
            }
        }
        Err(deposed())
    }

    /// A slot whose writer was cut off would be carried through by the next writer, however much later. A connection's
    /// first read does that instead, so that reading does tell what became of a commit that was left in doubt.
    async fn read_to_head(&self, at: Position) -> Result<Tail> {
        let judge = |lane: &Lane, is_trusted| {
            Ok(lane.read(at, is_trusted)?.sure().map(|tail| (lane.offer_after(at, &tail), tail)))
        };
        match self.trusted(at.next, judge).await? {
            (Some(head), Tail::All(mut slots)) if !self.has_found_head.load(Ordering::Relaxed) => {
                let never_offered = Slot { id: self.env.new_id(), body: Vec::new() };
                let (Tail::All(decided) | Tail::Some(decided)) = self.write(head, &never_offered).await? else {
                    return Ok(Tail::Gone);
                };
                self.has_found_head.store(true, Ordering::Relaxed);
                slots.extend(decided);
                Ok(Tail::Some(slots))
            }
            (_, tail) => {
                self.has_found_head.fetch_or(matches!(tail, Tail::All(_)), Ordering::Relaxed);
                Ok(tail)
            }
        }
    }

    async fn propose(&self, at: Position, proposer: &mut Proposer) -> Result<Tail> {
        let give_up = self.env.now() + REQUEST_TIMEOUT;
        let (mut backoff, mut old_scans) = (None, 0);
        loop {
            let started = self.env.now();
            match proposer.saw(&self.scan(at.next).await?)? {
                Step::Put(key, value) => self.put(key, &value).await?,
                Step::Announce(key, decided) => return self.put(key, &[]).await.map(|()| Tail::Some(vec![decided])),
                Step::Finish(tail) => return Ok(tail),
                Step::InDoubt => return Err(lost("the slot was trimmed before its fate was read")),
                Step::Rescan if old_scans < SCANS => old_scans += 1,
                Step::Rescan => return Err(deposed()),
                Step::Yield if self.env.now() >= give_up => return Err(lost("rival writers kept a slot undecided")),
                Step::Yield => {
                    // A rival needs several requests to finish, each about as long as that scan.
                    let first = (self.env.now().since(started) * 8).max(Duration::from_millis(2));
                    let longest = Duration::from_millis(400);
                    self.env.back_off(backoff.get_or_insert(Backoff::new(first, longest))).await;
                }
            }
        }
    }

    /// For the start of a segment, where the slot before is in another lane.
    async fn is_in_log(&self, at: Position) -> Result<bool> {
        let judge =
            |lane: &Lane, is_trusted: bool| Ok(lane.has_position(at)?.then_some(true).or(is_trusted.then_some(false)));
        match judge(&self.scan(at.next - 1).await?, false)? {
            Some(is_there) => Ok(is_there),
            None => self.trusted(at.next - 1, judge).await,
        }
    }
}

#[async_trait]
impl<D: Disk> Slots for Paxos<D> {
    fn is_open(&self) -> bool {
        self.disk.is_open()
    }

    async fn read(&self, at: Position) -> Result<Tail> {
        // A reader that is far behind finds whole segments, and for those it needs no marker.
        let begins_segment = self.geometry.begins_segment(at.next);
        if begins_segment && let Sight::Sure(tail) = self.scan(at.next).await?.read(at, false)? {
            return Ok(tail);
        }
        let tail = self.read_to_head(at).await?;
        if !begins_segment || tail != Tail::All(Vec::new()) {
            return Ok(tail);
        }
        if at.next == 0 {
            // Looking for a namespace must leave no trace of it.
            self.disk.delete_prefix(&Key::Marker { segment: 0, reader: self.reader }.path(self.geometry)).await?;
            return Ok(tail);
        }
        Ok(if self.is_in_log(at).await? { tail } else { Tail::Gone })
    }

    async fn write(&self, at: Position, slot: &Slot) -> Result<Tail> {
        let mut proposer = Proposer::new(at, slot.clone());
        self.propose(at, &mut proposer).await.map_err(|error| match error.kind() {
            // A rival may carry the slot through, whatever stopped this writer.
            kind if proposer.is_offered() && kind != ErrorKind::Indeterminate => lost(error),
            _ => error,
        })
    }

    /// Each lane is told of the trim before it loses a key, and is swept of whatever landed in it late.
    async fn trim(&self, slots: std::ops::Range<u64>) -> Result<()> {
        let end = self.geometry.segment(slots.end);
        for segment in self.geometry.segment(slots.start).max(end.saturating_sub(self.geometry.lanes))..end {
            self.put(Key::Trimmed { segment }, &[]).await?;
            let lane = self.scan(segment * self.geometry.segment_slots).await?;
            let prefixes = lane.keys.into_keys().filter_map(|key| match key {
                Key::Trimmed { segment: older } => (older < segment).then(|| key.path(self.geometry)),
                _ => Some(key.segment(self.geometry))
                    .filter(|it| *it <= segment)
                    .map(|it| self.geometry.segment_path(it)),
            });
            for prefix in prefixes.chain([self.geometry.segment_path(segment)]).collect::<BTreeSet<_>>() {
                self.disk.delete_prefix(&prefix).await?;
            }
        }
        Ok(())
    }

    /// A scan returns values, so the names are listed apart. A name is put before its part in case the writer dies, and
    /// after it in case the writer was taken for dead.
    async fn put_part(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.disk.put(&format!("names/{name}"), &[]).await?;
        self.disk.put(&format!("parts/{name}"), bytes).await?;
        self.disk.put(&format!("names/{name}"), &[]).await
    }

    async fn part(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.disk.scan(&format!("parts/{name}")).await?.pop().map(|(_, bytes)| bytes))
    }

    async fn parts(&self) -> Result<Vec<String>> {
        Ok(self.disk.scan("names/").await?.into_iter().map(|(name, _)| name).collect())
    }

    async fn remove_part(&self, name: &str) -> Result<()> {
        self.disk.delete_prefix(&format!("parts/{name}")).await?;
        self.disk.delete_prefix(&format!("names/{name}")).await
    }

    async fn send(&self, signal: Signal) -> Result<()> {
        self.disk.send(signal).await
    }
}

fn deposed() -> Error {
    lost("the server does not show what was just written to it, as a leader that has been replaced does not")
}
