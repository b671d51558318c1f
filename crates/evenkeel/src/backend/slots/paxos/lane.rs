//! One scan of a lane, and what a reader may conclude from it. Pure.

use std::collections::BTreeMap;

use super::key::{Ballot, Geometry, Key, Phase};
use crate::backend::slots::{Position, Slot, Tail};
use crate::model::{Id, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub geometry: Geometry,
    pub keys: BTreeMap<Key, Vec<u8>>,
}

#[derive(Debug, PartialEq)]
pub enum Sight {
    Sure(Tail),
    /// The scan may be old. These slots are decided, and it cannot say whether more are.
    Unsure(Vec<Slot>),
}

impl Lane {
    /// Whether the scan has what the caller just put, and so everything that was put before.
    pub fn shows(&self, key: Key, value: &[u8]) -> bool {
        self.keys.get(&key).is_some_and(|stored| stored == value)
    }

    /// What follows a position in this lane. What is present can be believed of any scan, and what is absent only of
    /// one that is trusted.
    pub fn read(&self, at: Position, is_trusted: bool) -> Result<Sight> {
        if self.is_trimmed(at.next) {
            return Ok(Sight::Sure(Tail::Gone));
        }
        let (mut slots, mut end) = (Vec::new(), at);
        while let Some(slot) = self.decided(end)? {
            end = end.after(&slot);
            slots.push(slot);
            if self.geometry.begins_segment(end.next) {
                return Ok(Sight::Sure(Tail::Some(slots)));
            }
        }
        if !is_trusted {
            return Ok(Sight::Unsure(slots));
        }
        let is_in_log = !slots.is_empty() || self.geometry.begins_segment(at.next) || self.has_position(at)?;
        Ok(Sight::Sure(if is_in_log { Tail::All(slots) } else { Tail::Gone }))
    }

    /// Whether the slot before a position is in this lane, with the id that the position names.
    pub(super) fn has_position(&self, at: Position) -> Result<bool> {
        for (before, _, phase) in self.votes_between(at.next - 1, Id::MIN, Id::MAX) {
            if phase == Phase::Decide && self.decided(before)?.is_some_and(|slot| slot.id == at.last) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The end of a tail, if a slot has been put there and not yet decided.
    pub(super) fn offer_after(&self, at: Position, tail: &Tail) -> Option<Position> {
        let Tail::All(slots) = tail else { return None };
        let head = slots.iter().fold(at, Position::after);
        self.votes(head).any(|(_, phase)| phase == Phase::Accept).then_some(head)
    }

    pub(super) fn markers(&self, segment: u64) -> usize {
        self.keys.range(Key::Marker { segment, reader: Id::MIN }..=Key::Marker { segment, reader: Id::MAX }).count()
    }

    /// The votes on a slot, in order of ballot.
    pub(super) fn votes(&self, at: Position) -> impl DoubleEndedIterator<Item = (Ballot, Phase)> {
        self.votes_between(at.next, at.last, at.last).map(|(_, ballot, phase)| (ballot, phase))
    }

    pub(super) fn accepted(&self, at: Position, ballot: Ballot) -> Result<Option<Slot>> {
        self.keys.get(&Key::Vote { at, ballot, phase: Phase::Accept }).map(|value| Slot::decode(value)).transpose()
    }

    /// A trimmed slot looks empty, or half decided. Only the trim point tells it from the head.
    fn is_trimmed(&self, slot: u64) -> bool {
        let at_or_past = Key::Trimmed { segment: self.geometry.segment(slot) }..=Key::Trimmed { segment: u64::MAX };
        self.keys.range(at_or_past).next().is_some()
    }

    fn decided(&self, at: Position) -> Result<Option<Slot>> {
        let mut decisions = self.votes(at).filter(|(_, phase)| *phase == Phase::Decide);
        decisions.find_map(|(ballot, _)| self.accepted(at, ballot).transpose()).transpose()
    }

    fn votes_between(
        &self,
        next: u64,
        low: Id,
        high: Id,
    ) -> impl DoubleEndedIterator<Item = (Position, Ballot, Phase)> {
        let vote = |last, round, proposer, phase| Key::Vote {
            at: Position { next, last },
            ballot: Ballot { round, proposer },
            phase,
        };
        let votes = vote(low, 0, Id::MIN, Phase::Promise)..=vote(high, u32::MAX, Id::MAX, Phase::Decide);
        self.keys.range(votes).filter_map(|(key, _)| match *key {
            Key::Vote { at, ballot, phase } => Some((at, ballot, phase)),
            _ => None,
        })
    }
}

impl Sight {
    pub fn sure(self) -> Option<Tail> {
        if let Self::Sure(tail) = self { Some(tail) } else { None }
    }
}
