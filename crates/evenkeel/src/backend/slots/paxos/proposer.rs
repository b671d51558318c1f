//! Getting one slot decided. Pure: a scan goes in, and what to do before the next scan comes out.

use super::key::{Ballot, Key, Phase};
use super::lane::{Lane, Sight};
use crate::backend::slots::{Position, Slot, Tail};
use crate::model::Result;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proposer {
    at: Position,
    own: Slot,
    stage: Stage,
    /// Once its own slot has been put, a rival may carry that through.
    is_offered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Arriving,
    /// It has stood back, and bids next above this round, and above any that it sees.
    Yielded(u32),
    Promised(Ballot),
    Accepted(Ballot, Slot),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Put this, and scan. If the put fails, give up.
    Put(Key, Vec<u8>),
    /// The scan was old.
    Rescan,
    /// A rival is at work. Let it finish, and scan.
    Yield,
    /// This slot is decided. Put the key, which is what readers go by, before acting on it.
    Announce(Key, Slot),
    Finish(Tail),
    /// The slot may have been written, and nothing is left to show it.
    InDoubt,
}

impl Proposer {
    pub fn new(at: Position, own: Slot) -> Self {
        Self { at, own, stage: Stage::Arriving, is_offered: false }
    }

    pub(super) fn is_offered(&self) -> bool {
        self.is_offered
    }

    pub fn saw(&mut self, lane: &Lane) -> Result<Step> {
        let (at, is_trusted) = (self.at, self.trusts(lane));
        match lane.read(at, is_trusted)? {
            Sight::Sure(Tail::Gone) if self.is_offered => return Ok(Step::InDoubt),
            Sight::Sure(Tail::Gone) => return Ok(Step::Finish(Tail::Gone)),
            Sight::Sure(Tail::All(slots) | Tail::Some(slots)) | Sight::Unsure(slots) if !slots.is_empty() => {
                return Ok(Step::Finish(Tail::Some(slots)));
            }
            _ => {}
        }
        let highest = lane.votes(at).next_back().map(|(ballot, _)| ballot);
        Ok(match self.stage.clone() {
            Stage::Arriving if highest.is_some() => self.stand_back(0),
            Stage::Arriving => self.promise(0),
            Stage::Yielded(round) => self.promise(highest.map_or(round, |highest| highest.round.max(round))),
            _ if !is_trusted => Step::Rescan,
            Stage::Promised(ballot) | Stage::Accepted(ballot, _) if highest > Some(ballot) => {
                self.stand_back(ballot.round)
            }
            Stage::Promised(ballot) => {
                // The highest ballot to get as far may have been decided, so its slot must be carried on.
                let rival = lane.votes(at).rfind(|(_, phase)| *phase == Phase::Accept);
                let carried = rival.map(|(rival, _)| lane.accepted(at, rival)).transpose()?.flatten();
                self.is_offered |= carried.is_none();
                let slot = carried.unwrap_or_else(|| self.own.clone());
                let value = slot.encode();
                self.stage = Stage::Accepted(ballot, slot);
                Step::Put(self.key(ballot, Phase::Accept), value)
            }
            Stage::Accepted(ballot, slot) => Step::Announce(self.key(ballot, Phase::Decide), slot),
        })
    }

    /// Whether the scan shows the key that was last put.
    fn trusts(&self, lane: &Lane) -> bool {
        match &self.stage {
            Stage::Arriving | Stage::Yielded(_) => false,
            Stage::Promised(ballot) => lane.shows(self.key(*ballot, Phase::Promise), &[]),
            Stage::Accepted(ballot, slot) => lane.shows(self.key(*ballot, Phase::Accept), &slot.encode()),
        }
    }

    fn promise(&mut self, above: u32) -> Step {
        let ballot = Ballot { round: above + 1, proposer: self.own.id };
        self.stage = Stage::Promised(ballot);
        Step::Put(self.key(ballot, Phase::Promise), Vec::new())
    }

    fn stand_back(&mut self, round: u32) -> Step {
        self.stage = Stage::Yielded(round);
        Step::Yield
    }

    fn key(&self, ballot: Ballot, phase: Phase) -> Key {
        Key::Vote { at: self.at, ballot, phase }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Geometry;
    use super::*;

    const AT: Position = Position { next: 0, last: 0 };

    fn empty() -> Lane {
        Lane { geometry: Geometry { segment_slots: 4, lanes: 1 }, keys: Default::default() }
    }

    fn slot(id: i64) -> Slot {
        Slot { id, body: Vec::new() }
    }

    /// Shows it the lane, and lets what it then puts land.
    fn step(proposer: &mut Proposer, lane: &mut Lane) -> Step {
        let step = proposer.saw(lane).unwrap();
        match &step {
            Step::Put(key, value) => drop(lane.keys.insert(*key, value.clone())),
            Step::Announce(key, _) => drop(lane.keys.insert(*key, Vec::new())),
            _ => {}
        }
        step
    }

    fn after(steps: usize, id: i64, lane: &mut Lane) -> (Proposer, Step) {
        let mut proposer = Proposer::new(AT, slot(id));
        let last = (0..steps).map(|_| step(&mut proposer, lane)).collect::<Vec<_>>().pop().unwrap();
        (proposer, last)
    }

    #[test]
    fn a_slot_is_read_only_once_it_is_announced() {
        let mut lane = empty();
        let (mut proposer, _) = after(2, 1, &mut lane);
        assert_eq!(lane.read(AT, true).unwrap(), Sight::Sure(Tail::All(Vec::new())));
        step(&mut proposer, &mut lane);
        assert_eq!(lane.read(AT, true).unwrap(), Sight::Sure(Tail::All(vec![slot(1)])));
        assert_eq!(lane.read(AT, false).unwrap(), Sight::Unsure(vec![slot(1)]));
    }

    #[test]
    fn a_scan_without_its_own_key_moves_it_nowhere() {
        for steps in [1, 2] {
            let (mut proposer, _) = after(steps, 1, &mut empty());
            assert_eq!(proposer.saw(&empty()).unwrap(), Step::Rescan);
        }
    }

    #[test]
    fn it_carries_on_the_slot_of_a_rival_that_stalled() {
        let mut lane = empty();
        let (mut stalled, _) = after(2, 1, &mut lane);
        assert!(matches!(after(4, 2, &mut lane).1, Step::Announce(_, decided) if decided == slot(1)));
        assert_eq!(step(&mut stalled, &mut lane), Step::Finish(Tail::Some(vec![slot(1)])));
    }

    #[test]
    fn a_trim_leaves_it_in_doubt_only_once_it_has_offered_its_slot() {
        for (steps, expected) in [(1, Step::Finish(Tail::Gone)), (2, Step::InDoubt)] {
            let mut lane = empty();
            let (mut proposer, _) = after(steps, 1, &mut lane);
            lane.keys.insert(Key::Trimmed { segment: 0 }, Vec::new());
            assert_eq!(step(&mut proposer, &mut lane), expected);
        }
    }
}
