//! While all is calm, every node answers, and is current within one poll and one pull, with hints or without.

use super::run::seconds;
use super::{Run, Verdict};
use crate::history::{Failure, What};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    for event in &run.events {
        match (&event.what, run.calm(event.start, event.end)) {
            (What::Stuck { work }, _) => verdict.violated(event, format!("all had healed, and {work} did not finish")),
            (What::Read { answer: Ok(snapshot), .. }, Some(slack)) => {
                let (age, allowed) = (run.age(snapshot.version, event), run.settings(event).poll + slack);
                verdict.expect(age <= allowed, event, || {
                    format!("the node was {} behind in a calm, and {} is allowed", seconds(age), seconds(allowed))
                });
            }
            (What::Read { answer: Err(Failure::Stale | Failure::Other), .. }, Some(_)) => {
                verdict.violated(event, "the node had not recovered, though all had healed".to_owned());
            }
            _ => {}
        }
    }
}
