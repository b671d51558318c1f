use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::fence::{Fence, Held, Hold};
use crate::error::{Error, Result};
use crate::key::check_prefix;
use crate::node::{Node, Snapshot};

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
/// if pin.get("indexes/by_name").is_some() {
///     write = write.put("by_name/ada", "1");
/// }
/// node.commit(write).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Pin {
    snapshot: Snapshot,
    fence: Fence,
}

impl Node {
    /// Takes a default snapshot, and pins it under `prefix`. It sends nothing. A node holds up to 10,000 pins.
    pub fn pin(&self, prefix: &str) -> Result<Pin> {
        check_prefix(prefix)?;
        let shared = &self.shared;
        let mut state = shared.state.lock();
        // A pin lasts as long as this tenure, so it may not rest on a view that only an earlier one vouches for.
        let may_pin = shared.is_fresh() && state.membership.serves_until() > shared.env.now();
        let (Some(tenure), true) = (state.membership.tenure.clone(), may_pin) else {
            drop(state);
            return Err(shared.stale());
        };
        let holds = &mut state.membership.holds;
        if holds.pin_count >= MOST_PINS {
            return Err(Error::invalid("this node holds its limit of 10,000 pins; drop each when its work is done"));
        }
        let snapshot = Snapshot(shared.view.lend());
        let pin = (snapshot.version().revision, prefix.to_owned());
        holds.pin_count += 1;
        *holds.pins.entry(pin.clone()).or_default() += 1;
        Ok(Pin { snapshot, fence: Fence(Arc::new(Hold { shared: shared.clone(), tenure, what: Held::Pin(pin) })) })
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
        self.fence.remaining()
    }

    /// A check that the pin still stands, for a write to carry.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }
}

impl Deref for Pin {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}
