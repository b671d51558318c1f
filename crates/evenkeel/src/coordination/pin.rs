use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::fence::{Fence, Held, Hold};
use crate::mirror::Snapshot;
use crate::model::{Error, Report, ReportedPin, Result, Revision, check_prefix};
use crate::node::{Feature, Node};

const MOST_PINS: usize = 10_000;

/// A [`Snapshot`] that [`settle`](crate::Store::settle) waits for. Hold one while work relies on what it shows.
///
/// It lasts until it is dropped, unless the node loses its lease or reloads. A process can freeze just after checking
/// that, so a write that must not come late carries the pin's [`fence`](Self::fence).
///
/// ```
/// use evenkeel::{Commit, Node, Store};
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let node = Node::builder(Store::open("memory:").await?).start().await?;
///
/// let pin = node.pin("indexes/")?;
/// let mut write = Commit::new().if_fence(pin.fence()).put("rows/1", "ada");
/// if pin.try_get("indexes/by_name")?.is_some() {
///     write = write.put("by_name/ada", "1");
/// }
/// node.commit(write).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, derive_more::Deref)]
pub struct Pin {
    #[deref]
    snapshot: Snapshot,
    fence: Fence,
}

impl Node {
    /// Takes a default snapshot, and pins it under `prefix`. It sends nothing. A node holds up to 10,000 pins.
    pub fn pin(&self, prefix: &str) -> Result<Pin> {
        check_prefix(prefix)?;
        let shared = self.shared();
        let pinned = shared.with(|pins: &mut Pins, node| {
            // A pin lasts as long as this lease, so it may not rest on a view that only an earlier one vouches for.
            let lease = node.vouching_lease()?.clone();
            let snapshot = shared.view().snapshot();
            let pin = (snapshot.version().revision, prefix.to_owned());
            Some(pins.add(pin.clone()).map(|()| (snapshot, lease, Held::Pin(pin))))
        });
        let (snapshot, lease, what) = pinned.ok_or_else(|| shared.stale())??;
        Ok(Pin { snapshot, fence: Fence(Arc::new(Hold { shared: shared.clone(), lease, what })) })
    }
}

impl Pin {
    /// Whether no settle can have gone past this pin yet.
    pub fn is_valid(&self) -> bool {
        !self.valid_for().is_zero()
    }

    /// The time to the pin's deadline, which each renewal of the node's lease moves on.
    ///
    /// For storage that cannot check a fence, use it as the write's time-out, and the snapshot's
    /// [revision](crate::Version::revision) as its token.
    pub fn valid_for(&self) -> Duration {
        self.fence.0.remaining()
    }

    /// A check that the pin still stands, for a write to carry.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }
}

#[derive(Default)]
pub(super) struct Pins {
    /// How many there are of each revision and prefix.
    counts: BTreeMap<(Revision, String), usize>,
    total: usize,
}

impl Pins {
    fn add(&mut self, pin: (Revision, String)) -> Result<()> {
        if self.total >= MOST_PINS {
            return Err(Error::invalid("this node holds its limit of 10,000 pins; drop each when its work is done"));
        }
        self.total += 1;
        *self.counts.entry(pin).or_default() += 1;
        Ok(())
    }

    /// Returns whether it was the last of its revision and prefix.
    pub(super) fn remove(&mut self, pin: &(Revision, String)) -> bool {
        self.total -= 1;
        let others = self.counts.get_mut(pin).filter(|count| **count > 1);
        others.map(|count| *count -= 1).is_none() && self.counts.remove(pin).is_some()
    }
}

impl Feature for Pins {
    fn void(&mut self) {
        *self = Self::default();
    }

    /// Lists the oldest pin on each prefix.
    fn report(&self, report: &mut Report) {
        let mut listed = BTreeSet::new();
        for (revision, prefix) in self.counts.keys().filter(|(_, prefix)| listed.insert(prefix)) {
            report.pins.push(ReportedPin { prefix: prefix.clone(), revision: *revision, follower: None });
        }
    }
}
