//! When to pull. Pure: the time comes in as an argument.

use crate::env::Moment;
use crate::pacing::Bucket;
use crate::version::Revision;

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    timer: Timer,
    /// Someone is waiting, so pacing does not apply.
    is_urgent: bool,
    /// The highest revision hinted at since the last pull began.
    hinted: Option<Revision>,
    /// Paces hinted pulls, for stores and writers that do not pace their hints.
    bucket: Bucket,
}

#[derive(Debug)]
enum Timer {
    Poll(Moment),
    /// After a failure nothing brings the next pull forward, so that readers cannot hammer a store that is down.
    Retry(Moment),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Demand,
    Hint,
    Poll,
}

impl Default for Timer {
    fn default() -> Self {
        Self::Poll(Moment::PAST)
    }
}

impl Schedule {
    pub(crate) fn due(&self) -> Moment {
        match self.timer {
            Timer::Retry(at) => at,
            Timer::Poll(_) if self.is_urgent => Moment::PAST,
            Timer::Poll(at) if self.hinted.is_some() => at.min(self.bucket.ready_at()),
            Timer::Poll(at) => at,
        }
    }

    pub(crate) fn demand(&mut self) {
        self.is_urgent = true;
    }

    pub(crate) fn hint(&mut self, revision: Revision) {
        self.hinted = self.hinted.max(Some(revision));
    }

    /// Brings the next poll forward to `at`, at the latest.
    pub(crate) fn poll_by(&mut self, at: Moment) {
        if let Timer::Poll(planned) = &mut self.timer {
            *planned = at.min(*planned);
        }
    }

    pub(crate) fn begin(&mut self, now: Moment) -> Reason {
        match (std::mem::take(&mut self.is_urgent), self.hinted.take()) {
            (true, _) => Reason::Demand,
            (false, Some(_)) => {
                self.bucket.spend(now);
                Reason::Hint
            }
            (false, None) => Reason::Poll,
        }
    }

    pub(crate) fn succeeded(&mut self, head: Revision, next_poll: Moment) {
        self.hinted.take_if(|hinted| *hinted <= head);
        self.timer = Timer::Poll(next_poll);
    }

    pub(crate) fn failed(&mut self, retry: Moment) {
        self.timer = Timer::Retry(retry);
    }
}
