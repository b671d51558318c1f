//! One checker for each guarantee. They judge a [`History`], and know nothing of how it was made.
//!
//! Each takes time close to linear in the history, and counts its evidence: the observations that could have shown a
//! violation. A run with too little evidence proves nothing, and fails.

mod atomic;
mod bounded;
mod consistent;
mod convergent;
mod no_stale_fill;
mod quiet;
mod read_your_writes;
mod run;
mod settled;
mod timeline;

use std::collections::BTreeSet;
use std::fmt;

use self::run::Run;
use crate::history::{Event, History, What, shorten_versions};

/// The most violations that one checker describes.
const DESCRIBED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Guarantee {
    Atomic,
    Convergent,
    Consistent,
    Bounded,
    ReadYourWrites,
    Quiet,
    NoStaleFill,
    Settled,
}

/// What the checkers made of one history.
#[derive(Clone, Debug)]
pub struct Report {
    pub verdicts: Vec<Verdict>,
    /// Faults that were planned, and never happened.
    pub missing_faults: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub guarantee: Guarantee,
    pub evidence: u64,
    pub evidence_needed: u64,
    pub violation_count: u64,
    /// The first few.
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub why: String,
    /// The observation that shows it.
    pub event: Event,
}

/// Runs the checker of each guarantee in `needs`, which also gives the least evidence that it must find.
pub fn check(history: &History, needs: &[(Guarantee, u64)]) -> Report {
    let run = Run::new(history);
    let judge = |&(guarantee, evidence_needed): &(Guarantee, u64)| {
        let mut verdict = Verdict { guarantee, evidence: 0, evidence_needed, violation_count: 0, violations: vec![] };
        let checker = match guarantee {
            Guarantee::Atomic => atomic::check,
            Guarantee::Convergent => convergent::check,
            Guarantee::Consistent => consistent::check,
            Guarantee::Bounded => bounded::check,
            Guarantee::ReadYourWrites => read_your_writes::check,
            Guarantee::Quiet => quiet::check,
            Guarantee::NoStaleFill => no_stale_fill::check,
            Guarantee::Settled => settled::check,
        };
        checker(&run, &mut verdict);
        verdict
    };
    Report { verdicts: needs.iter().map(judge).collect(), missing_faults: missing_faults(history) }
}

/// The faults that are planned in `history`, and have not happened.
pub fn missing_faults(history: &History) -> Vec<String> {
    let (mut planned, mut happened) = (BTreeSet::new(), BTreeSet::new());
    for event in &history.events {
        match &event.what {
            What::Planned { fault } => planned.insert(fault),
            What::Fault { fault } => happened.insert(fault),
            _ => false,
        };
    }
    planned.difference(&happened).map(|fault| (*fault).clone()).collect()
}

impl Guarantee {
    pub const ALL: [Self; 8] = [
        Self::Atomic,
        Self::Convergent,
        Self::Consistent,
        Self::Bounded,
        Self::ReadYourWrites,
        Self::Quiet,
        Self::NoStaleFill,
        Self::Settled,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Atomic => "atomic",
            Self::Convergent => "convergent",
            Self::Consistent => "consistent",
            Self::Bounded => "bounded",
            Self::ReadYourWrites => "read-your-writes",
            Self::Quiet => "quiet",
            Self::NoStaleFill => "no-stale-fill",
            Self::Settled => "settled",
        }
    }
}

impl Report {
    pub fn passed(&self) -> bool {
        self.missing_faults.is_empty() && self.verdicts.iter().all(Verdict::passed)
    }

    pub fn violated(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| verdict.violation_count > 0)
    }
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.violation_count == 0 && self.evidence >= self.evidence_needed
    }

    /// Counts `event` as evidence, and as a violation unless the guarantee `holds`.
    fn expect(&mut self, holds: bool, event: &Event, why: impl FnOnce() -> String) {
        self.evidence += 1;
        if !holds {
            self.violated(event, why());
        }
    }

    fn violated(&mut self, event: &Event, why: String) {
        self.violation_count += 1;
        if self.violations.len() < DESCRIBED {
            self.violations.push(Violation { why: shorten_versions(&why), event: event.clone() });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdicts.iter().try_for_each(|verdict| writeln!(f, "{verdict}"))?;
        self.missing_faults
            .iter()
            .try_for_each(|fault| writeln!(f, "the fault {fault:?} was planned, and never happened"))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { evidence, evidence_needed, violation_count, .. } = self;
        write!(f, "{:17}", self.guarantee.name())?;
        match (violation_count, self.passed()) {
            (_, true) => write!(f, "holds in {evidence} observations")?,
            (0, _) => write!(f, "TOO LITTLE TRAFFIC: {evidence} observations, and {evidence_needed} are needed")?,
            _ => write!(f, "VIOLATED {violation_count} times")?,
        }
        self.violations.iter().try_for_each(|Violation { why, event }| write!(f, "\n  {why}\n  {event}"))
    }
}
