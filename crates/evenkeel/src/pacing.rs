//! When a hint may be sent. Pure: the time comes in as an argument.

use std::time::Duration;

use crate::env::Moment;
use crate::version::Revision;

const TOKENS: u32 = 12;
const REFILL: Duration = Duration::from_millis(600);

/// A bucket of tokens that can go into debt.
///
/// Every node spends a token on every hint that it hears, so all buckets agree and act as one for the cluster. Two
/// writers may still spend the last token at once. The debt repays that, which keeps the long-run rate the same for
/// any number of writers.
#[derive(Debug, Default)]
pub(crate) struct Bucket {
    full_at: Moment,
}

impl Bucket {
    /// When there is next a whole token.
    pub(crate) fn ready_at(&self) -> Moment {
        Moment(self.full_at.0.saturating_sub((REFILL * (TOKENS - 1)).as_nanos() as u64))
    }

    pub(crate) fn spend(&mut self, now: Moment) {
        // The debt is capped, or a flood from writers that do not listen would silence the rest for minutes.
        self.full_at = (self.full_at.max(now) + REFILL).min(now + REFILL * (2 * TOKENS));
    }
}

/// Decides when one writer announces its commits.
#[derive(Debug, Default)]
pub(crate) struct Pacer {
    bucket: Bucket,
    /// The newest commit of ours that no hint has covered.
    owed: Option<Revision>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Turn {
    Send(Revision),
    WaitUntil(Moment),
    Done,
}

impl Pacer {
    pub(crate) fn committed(&mut self, revision: Revision) {
        self.owed = self.owed.max(Some(revision));
    }

    /// Our node is at `head`. A hint that carries it covers other writers' commits too.
    pub(crate) fn learned(&mut self, head: Revision) {
        self.owed = self.owed.map(|owed| owed.max(head));
    }

    pub(crate) fn heard(&mut self, revision: Revision, now: Moment) {
        self.bucket.spend(now);
        self.owed.take_if(|owed| *owed <= revision);
    }

    pub(crate) fn turn(&mut self, now: Moment) -> Turn {
        match self.owed {
            None => Turn::Done,
            Some(_) if self.bucket.ready_at() > now => Turn::WaitUntil(self.bucket.ready_at()),
            Some(revision) => {
                self.heard(revision, now);
                Turn::Send(revision)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Moment = Moment(1_000_000_000_000);

    #[test]
    fn a_burst_goes_at_once_and_the_last_commit_still_gets_its_hint() {
        let mut pacer = Pacer::default();
        for revision in 1..=12 {
            pacer.committed(revision);
            assert_eq!(pacer.turn(START), Turn::Send(revision));
        }
        pacer.committed(13);
        pacer.committed(14);
        assert_eq!(pacer.turn(START), Turn::WaitUntil(START + REFILL));
        assert_eq!(pacer.turn(START + REFILL), Turn::Send(14));
        assert_eq!(pacer.turn(START + REFILL), Turn::Done);
    }

    #[test]
    fn the_hints_of_others_spend_our_tokens_and_cover_older_commits() {
        let mut pacer = Pacer::default();
        pacer.committed(20);
        (1..=13).for_each(|revision| pacer.heard(revision, START));
        assert_eq!(pacer.turn(START), Turn::WaitUntil(START + REFILL * 2));
        pacer.heard(21, START);
        assert_eq!(pacer.turn(START), Turn::Done);
    }
}
