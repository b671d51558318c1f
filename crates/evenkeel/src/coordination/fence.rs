//! The check that a write itself makes, which is all that can stop a process that wakes from a freeze.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Claims;
use super::pin::Pins;
use crate::model::{Commit, Condition, Error, Fencing, Id, Result, Revision};
use crate::node::{Lease, Shared};
use crate::runtime::Moment;

/// Makes a write fail unless the [`Pin`](crate::Pin) or [`Claim`](crate::Claim) that it came from still stands.
///
/// A fence keeps that pin or claim held. Keep it until the write has returned.
#[derive(Clone, Debug)]
pub struct Fence(pub(super) Arc<Hold>);

impl Fence {
    /// A statement to run in your own transaction, on the store's database, before it commits.
    ///
    /// It fails if the pin or claim is lost: then roll back. Once it has passed, the member cannot be removed, and so
    /// no settle can go past the pin, until the transaction ends. Stores with no SQL give an error.
    pub fn sql(&self) -> Result<String> {
        let token = self.0.lease.member;
        match self.0.shared.store().scheme {
            _ if self.0.is_void() => Err(Condition::Member(token).conflict()),
            "postgres" => Ok(format!("SELECT evenkeel_fence({token})")),
            "mysql" => Ok(format!("CALL evenkeel_fence({token})")),
            "sqlite" => Ok(format!("INSERT INTO evenkeel_fence VALUES ({token})")),
            scheme => Err(Error::invalid(format!("the {scheme} store has no SQL; use `Commit::if_fence`"))),
        }
    }
}

impl Commit {
    /// Requires that the pin or the claim behind `fence` still stands.
    pub fn if_fence(mut self, fence: Fence) -> Self {
        let member = fence.0.lease.member;
        self.fences.push(fence.0);
        self.require(Condition::Member(member))
    }
}

/// One pin or claim. Dropping the last handle lets go of it.
#[derive(derive_more::Debug)]
#[debug("{what:?}")]
pub(super) struct Hold {
    pub(super) shared: Arc<Shared>,
    pub(super) lease: Arc<Lease>,
    pub(super) what: Held,
}

#[derive(Debug)]
pub(super) enum Held {
    Pin((Revision, String)),
    Claim(String),
}

impl Hold {
    pub(super) fn remaining(&self) -> Duration {
        self.lease.deadline().since(self.shared.env().now())
    }
}

impl Fencing for Hold {
    fn namespace(&self) -> Id {
        self.shared.store().backend.namespace()
    }

    fn is_void(&self) -> bool {
        self.lease.deadline() == Moment::PAST
    }

    fn is_over(&self) -> bool {
        self.is_void() || self.remaining().is_zero() && self.shared.check_running().is_err()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        match &self.what {
            Held::Pin(pin) => self.shared.with(|pins: &mut Pins, node| {
                if node.is_under(&self.lease) && pins.remove(pin) {
                    node.moved_on();
                }
            }),
            Held::Claim(name) => self.shared.with(|claims: &mut Claims, node| {
                if node.is_under(&self.lease) {
                    claims.0.remove(name);
                    node.report_now();
                }
            }),
        }
    }
}
