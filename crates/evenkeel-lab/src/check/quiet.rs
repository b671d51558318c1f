//! A node fetches each changed key once a pull at most, reloads only when it must, and paces its pulls.

use evenkeel::Version;
use foldhash::{HashMap, HashMapExt};

use super::timeline::puts;
use super::{Run, Verdict};
use crate::history::{Event, Freshness, Nanos, NodeId, What};

const SECOND: Nanos = 1_000_000_000;
/// Hints bring a burst of this many pulls, and then one in each interval.
const HINT_BURST: u64 = 12;
const HINT_INTERVAL: Nanos = SECOND * 6 / 10;
const POLL_WITHOUT_HINTS: Nanos = SECOND / 4;
/// A subscription that comes back pulls, and tries again this often at most.
const RECONNECT_INTERVAL: Nanos = SECOND;

struct Sample<'a> {
    event: &'a Event,
    version: Version,
    pulls: u64,
    values_fetched: u64,
    resyncs: u64,
}

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    let demands = Demands::new(run);
    let mut last = HashMap::new();
    for event in &run.events {
        let What::Counters { version, pulls, values_fetched, resyncs } = event.what else { continue };
        let sample = || Sample { event, version, pulls, values_fetched, resyncs };
        if let Some(before) = last.insert(event.node, sample()).filter(|before| before.event.end < event.start) {
            check_values(run, &before, &sample(), verdict);
            check_pulls(run, &demands, &before, &sample(), verdict);
        }
    }
}

fn check_values(run: &Run, before: &Sample, after: &Sample, verdict: &mut Verdict) {
    let (timeline, event) = (&run.timeline, after.event);
    if after.resyncs > before.resyncs {
        // The pull that met the cause may have been sent any time since the node's version first ceased to be the head,
        // though a restore has made it the head again since.
        let since = timeline.head_until(before.version, 0).min(before.event.start);
        let has_cause = timeline.was_restored(since, event.end)
            || timeline.is_discarded(before.version, event.end)
            || run.floor(since, event.end) > before.version.revision();
        return verdict.expect(has_cause, event, || "it reloaded, with nothing pruned or restored".to_owned());
    }
    let (mut writes, mut known) = (HashMap::<_, u64>::new(), 0);
    for ops in timeline.commits_between(before.version, after.version) {
        known += 1;
        puts(ops).for_each(|(key, _)| *writes.entry(key).or_default() += 1);
    }
    let pulls = after.pulls.saturating_sub(before.pulls);
    let unknown = after.version.revision().saturating_sub(before.version.revision() + known);
    let allowed =
        writes.values().map(|count| pulls.min(*count)).sum::<u64>() + unknown * timeline.largest_doubt() as u64;
    let fetched = after.values_fetched.saturating_sub(before.values_fetched);
    verdict.expect(fetched <= allowed, event, || {
        format!("it fetched {fetched} values in {pulls} pulls, for {} changed keys", writes.len())
    });
}

/// Only in a calm, since failures are retried.
fn check_pulls(run: &Run, demands: &Demands, before: &Sample, after: &Sample, verdict: &mut Verdict) {
    let (event, from, to) = (after.event, before.event.start, after.event.end);
    let Some(slack) = run.calm(from, to) else { return };
    // Jitter takes up to a tenth off a wait, and a fast clock a twentieth.
    let times = |interval: Nanos| 1 + (to - from) / (interval * 85 / 100).max(1);
    let polls = times(run.settings(event).poll.min(POLL_WITHOUT_HINTS));
    let asked =
        [None, event.node].iter().map(|node| demands.during(*node, from.saturating_sub(slack), to)).sum::<u64>();
    let allowed = polls + HINT_BURST + times(HINT_INTERVAL) + times(RECONNECT_INTERVAL) + asked;
    let pulls = after.pulls.saturating_sub(before.pulls);
    verdict.expect(pulls <= allowed, event, || format!("it pulled {pulls} times, and had cause for {allowed}"));
}

/// The starts and the ends of what may ask a node for a pull. Report requests ask every node, and are listed under `None`.
struct Demands(HashMap<Option<NodeId>, (Vec<Nanos>, Vec<Nanos>)>);

impl Demands {
    fn new(run: &Run) -> Self {
        let mut demands = HashMap::<_, (Vec<_>, Vec<_>)>::new();
        for event in &run.events {
            let (node, count) = match event.what {
                What::Settled { .. } => (None, 2 + (event.end - event.start) / SECOND),
                What::Read { freshness: Freshness::Default | Freshness::Any, .. }
                | What::Cached { freshness: Freshness::Default | Freshness::Any, .. } => continue,
                What::Read { .. } | What::Cached { .. } | What::Commit { .. } | What::Changed { .. } => {
                    (event.node, u64::from(event.node.is_some()))
                }
                _ => continue,
            };
            let (starts, ends) = demands.entry(node).or_default();
            starts.extend((0..count).map(|_| event.start));
            ends.extend((0..count).map(|_| event.end));
        }
        demands.values_mut().for_each(|(starts, _)| starts.sort_unstable());
        Self(demands)
    }

    fn during(&self, node: Option<NodeId>, from: Nanos, to: Nanos) -> u64 {
        self.0.get(&node).map_or(0, |(starts, ends)| {
            (starts.partition_point(|start| *start <= to) - ends.partition_point(|end| *end < from)) as u64
        })
    }
}
