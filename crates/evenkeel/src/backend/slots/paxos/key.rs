//! The keys of the log, and where they lie.
//!
//! The host can scan only by prefix, and one scan must show some slots, the caller's own key, and whether those slots
//! have been trimmed. So slots are grouped in segments, and the segments are dealt round a fixed number of lanes. A
//! lane is one prefix, and keeps its own trim point for ever.

use crate::backend::faults::damaged;
use crate::backend::slots::Position;
use crate::model::{Id, Result};

/// This is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub segment_slots: u64,
    pub lanes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// This segment, and the earlier ones of its lane, are gone or going.
    Trimmed { segment: u64 },
    /// A reader's proof that its scan is new.
    Marker { segment: u64, reader: Id },
    /// The position names the slot before, so votes from a history that a restore discarded are about another matter.
    Vote { at: Position, ballot: Ballot, phase: Phase },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ballot {
    pub round: u32,
    /// The id of the slot that the proposer came to offer.
    pub proposer: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    /// No lower ballot may go on.
    Promise,
    /// Its value is the slot that this ballot proposes.
    Accept,
    /// That slot is decided.
    Decide,
}

impl Geometry {
    pub fn segment(self, slot: u64) -> u64 {
        slot / self.segment_slots
    }

    pub(super) fn begins_segment(self, slot: u64) -> bool {
        slot.is_multiple_of(self.segment_slots)
    }

    pub(super) fn lane_path(self, segment: u64) -> String {
        format!("log/{:03}/", segment % self.lanes)
    }

    pub(super) fn markers_path(self, segment: u64) -> String {
        format!("{}reader/", self.segment_path(segment))
    }

    pub(super) fn segment_path(self, segment: u64) -> String {
        format!("{}{segment:012}/", self.lane_path(segment))
    }
}

impl Key {
    pub fn segment(self, geometry: Geometry) -> u64 {
        match self {
            Self::Trimmed { segment } | Self::Marker { segment, .. } => segment,
            Self::Vote { at, .. } => geometry.segment(at.next),
        }
    }

    /// No path begins with another. The trim point sorts first, so that a scan of the lane before ends at once, where
    /// it would have stepped over this lane's deleted keys.
    pub(super) fn path(self, geometry: Geometry) -> String {
        let folder = geometry.segment_path(self.segment(geometry));
        match self {
            Self::Trimmed { segment } => format!("{}-trimmed/{segment:012}", geometry.lane_path(segment)),
            Self::Marker { segment, reader } => format!("{}{reader:016x}", geometry.markers_path(segment)),
            Self::Vote { at, ballot: Ballot { round, proposer }, phase } => {
                let (offset, phase) = (at.next % geometry.segment_slots, phase.name());
                format!("{folder}{offset}/{:016x}/{round}/{proposer:016x}/{phase}", at.last)
            }
        }
    }

    /// From the part of a path that follows the lane's.
    pub(super) fn parse(path: &str, geometry: Geometry) -> Result<Self> {
        let id = |text| Id::from_str_radix(text, 16).ok();
        let parse = || match path.split('/').collect::<Vec<_>>()[..] {
            ["-trimmed", segment] => Some(Self::Trimmed { segment: segment.parse().ok()? }),
            [segment, "reader", reader] => Some(Self::Marker { segment: segment.parse().ok()?, reader: id(reader)? }),
            [segment, offset, last, round, proposer, phase] => {
                let first = segment.parse::<u64>().ok()?.checked_mul(geometry.segment_slots)?;
                Some(Self::Vote {
                    at: Position { next: first.checked_add(offset.parse().ok()?)?, last: id(last)? },
                    ballot: Ballot { round: round.parse().ok()?, proposer: id(proposer)? },
                    phase: [Phase::Promise, Phase::Accept, Phase::Decide].into_iter().find(|it| it.name() == phase)?,
                })
            }
            _ => None,
        };
        parse().ok_or_else(|| damaged("a stray key in the log"))
    }
}

impl Phase {
    fn name(self) -> &'static str {
        match self {
            Self::Promise => "promise",
            Self::Accept => "accept",
            Self::Decide => "decide",
        }
    }
}
