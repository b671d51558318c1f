//! A snapshot equals the store at its version, and a node goes back only if the store did.

use evenkeel::Version;

use super::run::HighWater;
use super::{Run, Verdict};
use crate::history::{Event, Scope, Snapshot};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    let timeline = &run.timeline;
    let mut served = HighWater::new();
    for (event, _, scope, snapshot) in run.snapshots() {
        let difference = difference(run, event, scope, snapshot);
        verdict.expect(difference.is_none(), event, || difference.map(|found| found.why).unwrap_or_default());
        if let Some((_, before)) = served.before(&event.node, event.start)
            && !timeline.includes(snapshot.version, before)
            && !timeline.is_discarded(before, event.end)
        {
            verdict.violated(event, format!("it went back from {before} to {}", snapshot.version));
        }
        served.raise(timeline, event.node, event.end, snapshot.version);
    }
}

pub(super) struct Difference {
    pub(super) why: String,
    /// The write that the snapshot should have shown.
    pub(super) missed: Option<Version>,
}

/// The first way in which a snapshot is not the store at its version.
pub(super) fn difference(run: &Run, event: &Event, scope: &Scope, snapshot: &Snapshot) -> Option<Difference> {
    let (timeline, at) = (&run.timeline, snapshot.version);
    let differs = |key: &str, found, expected: Option<(Version, Option<&str>)>| Difference {
        why: format!("{key:?} reads as {found:?} at {at}, where its last write is {expected:?}"),
        missed: expected.map(|(version, _)| version),
    };
    for entry in &snapshot.entries {
        let expected = timeline.last_write(&entry.key, at).filter(|_| scope.contains(&entry.key));
        if expected != Some((entry.version, Some(&entry.value))) {
            return Some(differs(&entry.key, Some(&entry.value), expected));
        }
    }
    let mut present: Vec<_> = snapshot.entries.iter().map(|entry| entry.key.as_str()).collect();
    present.sort_unstable();
    timeline.keys(scope).filter(|key| present.binary_search(key).is_err()).find_map(|key| {
        let expected @ (written, Some(_)) = timeline.last_write(key, at)? else { return None };
        (!timeline.may_be_deleted(key, written, at, event.end)).then(|| differs(key, None, Some(expected)))
    })
}
