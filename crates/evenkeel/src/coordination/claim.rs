//! One member at a time for a named job.
//!
//! A claim lives in its member's report, so it ends with the member and no backend knows of it. A member stores its
//! bid and then reads all the others. Of two that do so at once, at least one sees the other and withdraws.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::fence::{Fence, Held, Hold};
use crate::model::{Error, Id, Report, Result, check_name};
use crate::node::{Feature, Node, Shared};
use crate::runtime::Backoff;

const MOST_CLAIMS: usize = 256;
const BIDS: usize = 8;

/// The sole right to a named job, until it is dropped or its node loses its lease.
///
/// ```
/// use evenkeel::{Commit, Node, Store};
///
/// # #[tokio::main] async fn main() -> evenkeel::Result<()> {
/// let store = Store::open("memory:").await?;
/// let (a, b) = (Node::builder(store.clone()).start().await?, Node::builder(store).start().await?);
///
/// let claim = a.claim("compaction").await?.expect("nobody has it yet");
/// assert!(b.claim("compaction").await?.is_none());
/// a.commit(Commit::new().if_fence(claim.fence()).put("compacted", "yes")).await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Claim(Fence);

impl Node {
    /// Takes the claim called `name`, or gives `None` if any node has it, this one included. A node holds up to 256.
    pub async fn claim(&self, name: &str) -> Result<Option<Claim>> {
        check_name("claim's name", name)?;
        let shared = self.shared();
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(500));
        for _ in 0..BIDS {
            let mut rival = self.rival(name, self.member()).await?;
            if rival.is_none() {
                let Some((bid, sequence)) = bid(shared, name)? else { return Ok(None) };
                shared.report_stored(sequence).await?;
                rival = self.rival(name, Some(bid.lease.member)).await?;
                if rival.is_none() && win(&bid, name) {
                    return Ok(Some(Claim(Fence(Arc::new(bid)))));
                }
            }
            if rival == Some(ClaimState::Held) {
                break;
            }
            shared.env().back_off(&mut backoff).await;
        }
        Ok(None)
    }

    /// This node's id as a member, while it is one.
    pub(super) fn member(&self) -> Option<Id> {
        self.shared().with(|_: &mut Claims, node| node.lease().map(|lease| lease.member))
    }

    async fn rival(&self, name: &str, own: Option<Id>) -> Result<Option<ClaimState>> {
        let mut others = self.store().live_members().await?;
        others.retain(|(row, _)| Some(row.id) != own);
        Ok(if others.iter().any(|(_, report)| report.claims.iter().any(|claim| claim == name)) {
            Some(ClaimState::Held)
        } else {
            others.iter().any(|(_, report)| report.bids.iter().any(|bid| bid == name)).then_some(ClaimState::Bid)
        })
    }
}

impl Claim {
    /// Whether nobody else can have the claim yet.
    pub fn is_valid(&self) -> bool {
        !self.valid_for().is_zero()
    }

    /// The time to the claim's deadline, which each renewal of the node's lease moves on.
    ///
    /// For storage that cannot check a fence, use it as the write's time-out.
    pub fn valid_for(&self) -> Duration {
        self.0.0.remaining()
    }

    /// Waits until the claim is no longer valid. Race the job against it.
    pub async fn lost(&self) {
        let hold = &self.0.0;
        while let changed = hold.shared.next_change()
            && self.is_valid()
        {
            hold.shared.env().within(hold.remaining(), changed).await;
        }
    }

    /// A check that the claim still stands, for a write to carry.
    pub fn fence(&self) -> Fence {
        self.0.clone()
    }

    /// Lets go as dropping does, and waits until others can see that. Its fences must have been dropped.
    pub async fn release(self) -> Result<()> {
        let shared = self.0.0.shared.clone();
        drop(self);
        let sequence = shared.with(|_: &mut Claims, node| node.report_now());
        shared.report_stored(sequence).await
    }
}

#[derive(Default)]
pub(super) struct Claims(pub(super) BTreeMap<String, ClaimState>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ClaimState {
    Bid,
    Held,
}

impl Feature for Claims {
    fn void(&mut self) {
        self.0.clear();
    }

    fn report(&self, report: &mut Report) {
        for (name, state) in &self.0 {
            if *state == ClaimState::Held { &mut report.claims } else { &mut report.bids }.push(name.clone());
        }
    }
}

/// The bid, and the report that will have it. `None` if this node has the claim already, or is bidding for it.
fn bid(shared: &Arc<Shared>, name: &str) -> Result<Option<(Hold, i64)>> {
    let bid = shared.with(|Claims(claims): &mut Claims, node| {
        let lease = node.check_running().ok().and(node.lease())?.clone();
        Some(if claims.contains_key(name) {
            Ok(None)
        } else if claims.len() >= MOST_CLAIMS {
            Err(Error::invalid("this node holds its limit of 256 claims; drop some, or claim coarser jobs"))
        } else {
            claims.insert(name.to_owned(), ClaimState::Bid);
            Ok(Some((Hold { shared: shared.clone(), lease, what: Held::Claim(name.to_owned()) }, node.report_now())))
        })
    });
    bid.ok_or_else(|| shared.stale())?
}

fn win(bid: &Hold, name: &str) -> bool {
    bid.shared.with(|Claims(claims): &mut Claims, node| {
        let stands = node.is_under(&bid.lease);
        if stands {
            claims.insert(name.to_owned(), ClaimState::Held);
            node.report_now();
        }
        stands
    })
}
