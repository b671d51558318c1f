//! The attempts under an idempotency key that this process has sent, and whose fate it does not know.
//!
//! A refusal leaves no record in the store, so only the sender can know that an earlier attempt must be shut out. The
//! list is the process's and not a handle's, since a caller may well open the store again after an outage.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::backend::Write;
use crate::model::{Condition, Id};

/// Past this many, the oldest is forgotten.
const MOST_UNANSWERED: usize = 4096;

static UNANSWERED: Mutex<VecDeque<Attempt>> = Mutex::new(VecDeque::new());

/// A namespace and a request. It stays on the list unless it is answered, so a cancelled commit is covered too.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Attempt(Id, [u8; 16]);

impl Attempt {
    /// `None` for a write that nobody can send again, or whose conditions cannot fail and then hold.
    pub(super) fn begin(namespace: Id, write: &Write) -> Option<Self> {
        let may_hold_again = |condition| matches!(condition, &Condition::Absent(_) | &Condition::Present(_));
        if write.fingerprint == 0 || !write.conditions.iter().any(may_hold_again) {
            return None;
        }
        let (attempt, mut unanswered) = (Self(namespace, write.request), UNANSWERED.lock());
        if unanswered.len() == MOST_UNANSWERED {
            unanswered.pop_front();
        }
        unanswered.push_back(attempt);
        Some(attempt)
    }

    /// This attempt wrote nothing, and never will. Returns whether another under its key still might.
    pub(super) fn failed(self) -> bool {
        let mut unanswered = UNANSWERED.lock();
        if let Some(own) = unanswered.iter().rposition(|attempt| *attempt == self) {
            unanswered.remove(own);
        }
        unanswered.contains(&self)
    }

    /// The store has a commit under this key, which shuts out every attempt.
    pub(super) fn recorded(self) {
        UNANSWERED.lock().retain(|attempt| *attempt != self);
    }
}
