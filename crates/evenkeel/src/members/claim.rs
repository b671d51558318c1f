//! One member at a time for a named job.
//!
//! A claim lives in its member's report, so it ends with the member and no backend knows of it. A member stores its
//! bid and then reads all the others. Of two that do so at once, at least one sees the other and withdraws.

use std::sync::Arc;
use std::time::Duration;

use super::fence::{Fence, Held, Hold};
use super::holds::ClaimState;
use crate::backoff::Backoff;
use crate::env::until;
use crate::error::{Error, Result};
use crate::key::check_name;
use crate::node::{Node, Shared};
use crate::version::Id;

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
        let shared = &self.shared;
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(500));
        for _ in 0..BIDS {
            let own = shared.state.lock().membership.tenure.as_ref().map(|tenure| tenure.id);
            let mut rival = shared.rival(name, own).await?;
            if rival.is_none() {
                let Some((bid, sequence)) = shared.bid(name)? else { return Ok(None) };
                shared.report_stored(sequence).await?;
                rival = shared.rival(name, Some(bid.tenure.id)).await?;
                if rival.is_none() && shared.win(&bid, name) {
                    return Ok(Some(Claim(Fence(Arc::new(bid)))));
                }
            }
            if rival == Some(ClaimState::Held) {
                break;
            }
            shared.env.sleep(backoff.next(&shared.env)).await;
        }
        Ok(None)
    }
}

impl Claim {
    /// Whether nobody else can have the claim yet.
    pub fn is_valid(&self) -> bool {
        !self.0.remaining().is_zero()
    }

    /// Waits until the claim is no longer valid. Race the job against it.
    pub async fn lost(&self) {
        let shared = &self.0.0.shared;
        while self.is_valid() {
            let voided = until(&shared.published, || self.0.is_void().then_some(()));
            shared.env.within(self.0.remaining(), voided).await;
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
        let sequence = shared.request_report(&mut shared.state.lock());
        shared.report_stored(sequence).await
    }
}

impl Shared {
    async fn rival(&self, name: &str, own: Option<Id>) -> Result<Option<ClaimState>> {
        let mut others = self.store.live_members().await?;
        others.retain(|(row, _)| Some(row.id) != own);
        Ok(if others.iter().any(|(_, report)| report.claims.iter().any(|claim| claim == name)) {
            Some(ClaimState::Held)
        } else {
            others.iter().any(|(_, report)| report.bids.iter().any(|bid| bid == name)).then_some(ClaimState::Bid)
        })
    }

    /// `None` if this node has the claim already, or is bidding for it.
    fn bid(self: &Arc<Self>, name: &str) -> Result<Option<(Hold, i64)>> {
        let mut state = self.state.lock();
        let (Some(tenure), None) = (state.membership.tenure.clone(), &state.halted) else {
            drop(state);
            return Err(self.stale());
        };
        let claims = &mut state.membership.holds.claims;
        if claims.contains_key(name) {
            return Ok(None);
        }
        if claims.len() >= MOST_CLAIMS {
            return Err(Error::invalid("this node holds its limit of 256 claims; drop some, or claim coarser jobs"));
        }
        claims.insert(name.to_owned(), ClaimState::Bid);
        let bid = Hold { shared: self.clone(), tenure, what: Held::Claim(name.to_owned()) };
        Ok(Some((bid, self.request_report(&mut state))))
    }

    fn win(&self, bid: &Hold, name: &str) -> bool {
        let mut state = self.state.lock();
        let stands = state.membership.is_in(&bid.tenure);
        if stands {
            state.membership.holds.claims.insert(name.to_owned(), ClaimState::Held);
            self.request_report(&mut state);
        }
        stands
    }

    /// A store that goes back can forget a claim, and give it out again. The member with the higher id then yields.
    pub(super) async fn has_lost_a_claim(&self) -> bool {
        // Only the claims in the stored report: one that is won during the read may have been another's when it began.
        let (own, claims) = {
            let member = &self.state.lock().membership;
            (member.tenure.as_ref().map(|tenure| tenure.id), member.report.claims.clone())
        };
        let Some(own) = own.filter(|_| !claims.is_empty()) else { return false };
        let Ok(roster) = self.own_store.roster().await else { return false };
        let mut seniors = roster.iter().filter(|(row, _)| row.id < own && row.remaining.is_some());
        seniors.any(|(_, report)| report.claims.iter().any(|name| claims.contains(name)))
    }
}
