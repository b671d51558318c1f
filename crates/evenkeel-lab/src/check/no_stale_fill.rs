//! A cache never answers with a value that was built before a change which its node has, or ought to have.

use std::collections::BTreeMap;

use evenkeel::Version;
use foldhash::{HashMap, HashMapExt};

use super::timeline::Place;
use super::{Run, Verdict};
use crate::history::{Event, Freshness, Nanos, NodeId, Source, What};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    let timeline = &run.timeline;
    let changes = Changes::index(run);
    // When each node was first seen at each version.
    let mut visits = HashMap::<Option<NodeId>, BTreeMap<Place, Nanos>>::new();
    for event in &run.events {
        let visited = visits.entry(event.node).or_default();
        let seen = match &event.what {
            What::Read { answer: Ok(snapshot), .. } => snapshot.version,
            What::Cached { held, .. } => *held,
            _ => continue,
        };
        if let Some(place) = timeline.place(seen) {
            visited.entry(place).or_insert(event.end);
        }
        let What::Cached { key, freshness, held, source } = &event.what else { continue };
        let asked = match *freshness {
            Freshness::AtLeast(version) if !timeline.is_discarded(version, event.end) => Some(version),
            _ => None,
        };
        let mut had = asked.into_iter().chain([*held]);
        match *source {
            Source::Outside(generation) => {
                let Some(changes) = changes.get(key.as_str()) else { continue };
                let by_age = run.allowed_age(event, *freshness).map(|age| changes.older_than(run, event, age));
                let due = had.map(|version| changes.covered_by(run, version)).chain(by_age).max().unwrap_or(0);
                verdict.expect(generation >= due, event, || format!("it gave generation {generation}, after {due}"));
            }
            Source::Store(loaded) => {
                let missed = had.find_map(|version| {
                    let (written, _) = timeline.last_write(key, version)?;
                    // The store may have gone back to `loaded` since, which makes it the newer of the two.
                    let is_newer = timeline.place(written) > timeline.place(loaded)
                        && timeline.head_until(loaded, event.end) <= timeline.head_until(written, event.end);
                    is_newer.then_some(written)
                });
                verdict.expect(missed.is_none(), event, || format!("it was loaded at {loaded}, before {missed:?}"));
                // A value from a discarded commit that the node never pulled is left to expiry. No other is.
                let has_gone_back = |place: Place| {
                    let mut since = visited.range(place..Place { era: place.era + 1, revision: 0 });
                    since.any(|(_, at)| *at < event.start)
                };
                if !timeline.includes(*held, loaded) && timeline.place(loaded).is_some_and(has_gone_back) {
                    verdict.violated(event, format!("it was loaded at {loaded}, which the node has gone back from"));
                }
            }
        }
    }
}

/// The changes to one key's outside data.
#[derive(Default)]
pub(super) struct Changes {
    /// The highest generation that each version covers, within its era.
    by_place: BTreeMap<Place, u64>,
    /// When each new highest generation was known to be covered, and by what.
    by_time: Vec<(Nanos, u64, Version)>,
}

impl Changes {
    pub(super) fn index<'a>(run: &Run<'a>) -> HashMap<&'a str, Self> {
        let mut keys = HashMap::<_, Self>::new();
        for event in &run.events {
            // A restore in the middle may have lost the inbox row or the intent, and then nothing covers the change.
            if let What::Changed { key, generation, version } = &event.what
                && !run.timeline.was_restored(event.start, event.end)
                && let Some(place) = run.timeline.place(*version)
            {
                let changes = keys.entry(key.as_str()).or_default();
                let covered = changes.by_place.entry(place).or_default();
                *covered = (*covered).max(*generation);
                if changes.by_time.last().is_none_or(|(_, highest, _)| highest < generation) {
                    changes.by_time.push((event.end, *generation, *version));
                }
            }
        }
        for changes in keys.values_mut() {
            let mut highest = (0, 0);
            for (place, generation) in &mut changes.by_place {
                highest = highest.max((place.era, *generation));
                *generation = highest.1;
            }
        }
        keys
    }

    pub(super) fn covered_by(&self, run: &Run, version: Version) -> u64 {
        let last_in_era = |end: Place| self.by_place.range(Place { revision: 0, ..end }..=end).next_back();
        run.timeline.lineage(version).filter_map(last_in_era).map(|(_, generation)| *generation).max().unwrap_or(0)
    }

    fn older_than(&self, run: &Run, read: &Event, age: Nanos) -> u64 {
        let older = &self.by_time[..self.by_time.partition_point(|(at, ..)| at.saturating_add(age) < read.start)];
        let standing = older.iter().rfind(|(_, _, version)| !run.timeline.is_discarded(*version, read.end));
        standing.map_or(0, |(_, generation, _)| *generation)
    }
}
