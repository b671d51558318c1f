//! The check that a write itself makes, which is all that can stop a process that wakes from a freeze.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::holds::Tenure;
use crate::backend::Write;
use crate::commit::{Commit, Condition};
use crate::env::Moment;
use crate::error::{Error, Result};
use crate::node::Shared;
use crate::store::Store;
use crate::version::{Id, Revision};

/// Makes a write fail unless the [`Pin`](crate::Pin) or [`Claim`](crate::Claim) that it came from still stands.
///
/// A fence keeps that pin or claim held. Keep it until the write has returned.
#[derive(Clone)]
pub struct Fence(pub(super) Arc<Hold>);

impl Fence {
    /// A statement to run in your own transaction, on the store's database, before it commits.
    ///
    /// It fails if the pin or claim is lost: then roll back. Once it has passed, the member cannot be removed, and so
    /// no settle can go past the pin, until the transaction ends. Stores with no SQL give an error.
    pub fn sql(&self) -> Result<String> {
        let token = self.0.tenure.id;
        match self.0.shared.store.scheme {
            _ if self.is_void() => Err(Condition::Member(token).conflict()),
            "postgres" => Ok(format!("SELECT evenkeel_fence({token})")),
            "mysql" => Ok(format!("CALL evenkeel_fence({token})")),
            "sqlite" => Ok(format!("INSERT INTO evenkeel_fence VALUES ({token})")),
            scheme => Err(Error::invalid(format!("the {scheme} store has no SQL; use `Commit::if_fence`"))),
        }
    }

    /// Whether the node itself knows that the tenure is over. If not, the store has the last word.
    pub(crate) fn is_void(&self) -> bool {
        self.0.tenure.deadline() == Moment::PAST
    }

    pub(crate) fn namespace(&self) -> Id {
        self.0.shared.store.backend.namespace()
    }

    fn condition(&self) -> Condition {
        Condition::Member(self.0.tenure.id)
    }

    pub(super) fn remaining(&self) -> Duration {
        self.0.tenure.remaining(&self.0.shared.env)
    }
}

impl Commit {
    /// Requires that the pin or the claim behind `fence` still stands.
    pub fn if_fence(mut self, fence: Fence) -> Self {
        let condition = fence.condition();
        self.fences.push(fence);
        self.require(condition)
    }
}

/// One pin or claim. Dropping the last handle lets go of it.
pub(super) struct Hold {
    pub(super) shared: Arc<Shared>,
    pub(super) tenure: Arc<Tenure>,
    pub(super) what: Held,
}

#[derive(Debug)]
pub(super) enum Held {
    Pin((Revision, String)),
    Claim(String),
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        if !state.membership.is_in(&self.tenure) {
            return;
        }
        let holds = &mut state.membership.holds;
        match &self.what {
            Held::Pin(pin) => {
                holds.pin_count -= 1;
                match holds.pins.get_mut(pin) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => {
                        holds.pins.remove(pin);
                        self.shared.review_report(&state);
                    }
                }
            }
            Held::Claim(name) => {
                holds.claims.remove(name);
                self.shared.request_report(&mut state);
            }
        }
        if state.halted.is_some() {
            self.shared.reported.notify_waiters();
        }
    }
}

/// A fenced commit whose fate is unknown could land after its pin or claim has been let go. Unless it is disarmed,
/// this keeps them held until the store has been told never to apply that commit.
pub(crate) fn withdraw_while_fenced(store: &Store, write: &Write, fences: Vec<Fence>) -> Withdrawal {
    Withdrawal((!fences.is_empty()).then(|| (store.with_priority(), write.clone(), fences)))
}

pub(crate) struct Withdrawal(Option<(Store, Write, Vec<Fence>)>);

impl Withdrawal {
    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        let Some((store, write, fences)) = self.0.take() else { return };
        let is_over = |fence: &Fence| {
            fence.is_void() || fence.remaining().is_zero() && fence.0.shared.state.lock().halted.is_some()
        };
        // Not one of the node's tasks: a shutdown would stop it, and then report that the fences are free.
        store.env.clone().spawn(async move {
            while !fences.iter().all(is_over) && store.withdraw(&write).await.is_err() {
                store.env.sleep(Duration::from_millis(200)).await;
            }
        });
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fence").field(&self.0.what).finish()
    }
}
