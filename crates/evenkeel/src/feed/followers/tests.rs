use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn named(name: &str) -> Follower {
    (name.to_owned(), String::new())
}

fn version(revision: Revision) -> Version {
    Version { namespace: 1, revision, commit: revision }
}

/// A whole request. Returns whether it must be reported at once.
fn ask(followers: &mut Followers, name: &str, since: Option<Revision>, newest: Revision, lapses: u64) -> bool {
    let (follower, ticket) = (named(name), followers.ticket());
    let is_older = followers.follow(&follower, (ticket, since.map(version)), since, (newest, Moment(lapses))).unwrap();
    followers.close(&follower, ticket, Some(version(newest)));
    is_older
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
    assert!(!ask(&mut followers, "a", Some(5), 5, 10));
    assert!(ask(&mut followers, "b", Some(4), 5, 10));
    assert!(!ask(&mut followers, "b", Some(4), 6, 10));
}

#[test]
fn a_follower_that_is_reset_keeps_its_pin_and_its_deadline() {
    let mut followers = Followers::default();
    ask(&mut followers, "a", Some(3), 5, 20);
    let ticket = followers.ticket();
    followers.follow(&named("a"), (ticket, Some(version(5))), None, (9, Moment(10))).unwrap();
    assert_eq!(pins(&mut followers, 19), (vec![3], Moment(20)));
    assert_eq!(pins(&mut followers, 20), (vec![], Moment::NEVER));
}

#[test]
fn a_follower_that_never_redeems_a_promise_takes_bounded_memory_and_its_pin_moves_on() {
    let mut followers = Followers::default();
    for now in 0..3000 {
        ask(&mut followers, "a", None, now.try_into().unwrap(), now + 1000);
        followers.expire(Moment(now));
        assert!(followers.promises[&named("a")].len() <= MOST_PROMISES);
    }
    assert!((1000..=2001).contains(&pins(&mut followers, 3000).0[0]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_copy_under_one_name_is_pinned_while_it_is_trusted(steps in vec((0..3usize, 0..2i64, 0..4u64), 0..60)) {
        const LEASE: u64 = 20;
        let (mut followers, mut now, mut head) = (Followers::default(), 0, 0);
        // What each may still hold, what it was told, and until when it trusts that.
        let mut copies = [None::<(Revision, Revision, u64)>; 3];
        for (who, writes, pause) in steps {
            (now, head) = (now + pause, head + writes);
            followers.expire(Moment(now));
            let since = copies[who].filter(|copy| copy.2 > now).map(|copy| copy.1);
            ask(&mut followers, "twin", since, head, now + LEASE);
            copies[who] = Some((since.unwrap_or(head), head, now + LEASE));
            let pinned = pins(&mut followers, now).0[0];
            prop_assert!(copies.iter().flatten().all(|copy| copy.2 <= now || pinned <= copy.0));
        }
    }
}
