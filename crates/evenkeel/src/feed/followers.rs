//! The pins that a node holds for its named followers. Pure: the time comes in as an argument.

use std::collections::BTreeMap;

use crate::model::{Error, Report, ReportedPin, Result, Revision};
use crate::node::Feature;
use crate::runtime::Moment;

const MOST_FOLLOWERS: usize = 1000;

/// A name and a prefix.
type Follower = (String, String);
/// A revision, and when the trust in it lapses.
type Promise = (Revision, Moment);

#[derive(Default)]
pub(super) struct Followers(BTreeMap<Follower, Promise>);

impl Followers {
    /// Moves a follower's pin to what it says it `holds`, as it is told of `newest`. Returns whether the pin is older
    /// than any report has allowed for.
    pub(super) fn follow(&mut self, follower: Follower, holds: Option<Revision>, newest: Promise) -> Result<bool> {
        if self.0.len() >= MOST_FOLLOWERS && !self.0.contains_key(&follower) {
            return Err(Error::invalid("this node has its limit of 1,000 named followers; use another, or no name"));
        }
        let pin = self.0.entry(follower).or_insert(newest);
        let ((held, promised), (newest, lapses)) = (*pin, newest);
        // A follower that is being reset holds what it held until it asks again. And a view's deadline can be
        // withdrawn, but not one that the follower has been given already.
        *pin = (holds.unwrap_or(held.min(newest)), promised.max(lapses));
        Ok(pin.0 < held)
    }
}

impl Feature for Followers {
    fn void(&mut self) {
        self.0.clear();
    }

    fn report(&self, report: &mut Report) {
        for ((name, prefix), (revision, _)) in &self.0 {
            report.pins.push(ReportedPin { prefix: prefix.clone(), revision: *revision, follower: Some(name.clone()) });
        }
    }

    fn expire(&mut self, now: Moment) -> Moment {
        self.0.retain(|_, (_, lapses)| *lapses > now);
        self.0.values().map(|(_, lapses)| *lapses).min().unwrap_or(Moment::NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Follower {
        (name.to_owned(), String::new())
    }

    /// The pinned revisions at `now`, and when the first lapses.
    fn pins(followers: &mut Followers, now: u64) -> (Vec<Revision>, Moment) {
        let mut report = Report::default();
        let lapses = followers.expire(Moment(now));
        followers.report(&mut report);
        (report.pins.iter().map(|pin| pin.revision).collect(), lapses)
    }

    #[test]
    fn a_pin_that_is_older_than_the_node_has_reported_must_be_reported_at_once() {
        let mut followers = Followers::default();
        assert!(!followers.follow(named("a"), Some(5), (5, Moment(10))).unwrap());
        assert!(followers.follow(named("b"), Some(4), (5, Moment(10))).unwrap());
        assert!(!followers.follow(named("b"), Some(4), (6, Moment(10))).unwrap());
    }

    #[test]
    fn a_follower_that_is_reset_keeps_its_pin_and_its_deadline() {
        let mut followers = Followers::default();
        followers.follow(named("a"), Some(3), (5, Moment(20))).unwrap();
        followers.follow(named("a"), None, (9, Moment(10))).unwrap();
        assert_eq!(pins(&mut followers, 19), (vec![3], Moment(20)));
        assert_eq!(pins(&mut followers, 20), (vec![], Moment::NEVER));
    }
}
