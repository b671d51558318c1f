//! A node reads its own commits at once, and any commit whose version it is given. It refuses unknown versions.

use super::run::HighWater;
use super::{Run, Verdict};
use crate::history::{Failure, Freshness, Outcome, What};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    let timeline = &run.timeline;
    let mut committed = HighWater::new();
    for event in &run.events {
        let (freshness, answer) = match &event.what {
            What::Read { freshness, answer, .. } => (*freshness, answer),
            What::Commit { outcome: Outcome::Applied(version), .. } => {
                committed.raise(timeline, event.node, event.end, *version);
                continue;
            }
            _ => continue,
        };
        if let (Ok(snapshot), Some((_, own))) = (answer, committed.before(&event.node, event.start))
            && freshness != Freshness::Any
            && !timeline.is_discarded(own, event.end)
        {
            verdict.expect(timeline.includes(snapshot.version, own), event, || format!("it misses its own {own}"));
        }
        let Freshness::AtLeast(wanted) = freshness else { continue };
        let is_discarded = timeline.is_discarded(wanted, event.end);
        match answer {
            Ok(snapshot) => {
                // Below the floor the store cannot tell a discarded version from its own, and reads it as the latest.
                let is_pruned = wanted.revision() < run.floor(event.start, event.end);
                let is_excused = is_discarded && (is_pruned || !timeline.is_discarded(wanted, event.start));
                let holds = timeline.includes(snapshot.version, wanted) || is_excused;
                verdict.expect(holds, event, || format!("it was asked for {wanted}, and answered without it"));
            }
            Err(Failure::UnknownVersion) => {
                let holds = is_discarded || timeline.place(wanted).is_none();
                verdict.expect(holds, event, || format!("it called {wanted} unknown, which is in the history"));
            }
            Err(_) => {}
        }
    }
}
