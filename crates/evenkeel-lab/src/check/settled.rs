//! After a settle, no default read, cached value, valid pin or live reconciler is older. No two members hold one claim.
//!
//! A store that goes back forgets members, which go on serving. So none of this holds for one lease after a restore.

use evenkeel::Version;
use foldhash::{HashMap, HashMapExt};

use super::no_stale_fill::Changes;
use super::run::{HighWater, seconds};
use super::{Run, Verdict};
use crate::history::{Event, Freshness, Nanos, Scope, Source, What};

pub(super) fn check(run: &Run, verdict: &mut Verdict) {
    let timeline = &run.timeline;
    let mut settled = HighWater::new();
    let mut last_settle = None;
    let outside = Changes::index(run);
    let mut claims = HashMap::<_, Vec<_>>::new();
    for event in &run.events {
        let (version, pinned) = match &event.what {
            What::Settled { version, prefix } => {
                settled.raise(timeline, prefix.as_str(), event.end, *version);
                last_settle = Some((*event, *version, prefix.as_str()));
                continue;
            }
            What::Reconciled { prefix, entries, member_since } => {
                // A member that joined during the settle may have come after the members were read.
                if let Some((settle, version, under)) = last_settle
                    && *member_since < settle.start
                    && is_binding(run, settle.end, version, event)
                {
                    let behind = unreconciled(run, prefix, under, entries, version);
                    verdict
                        .expect(behind.is_none(), event, || format!("{behind:?} is older than the settled {version}"));
                }
                continue;
            }
            What::Claimed { name } => {
                claims.entry(name).or_default().push(*event);
                continue;
            }
            What::Cached { key, freshness: Freshness::Default, source: Source::Outside(generation), .. } => {
                let due = settled.groups().filter_map(|prefix| settled.before(prefix, event.start));
                let due = due.filter(|(at, target)| is_binding(run, *at, *target, event));
                let due = due.filter_map(|(_, target)| Some(outside.get(key.as_str())?.covered_by(run, target)));
                if let Some(due) = due.max() {
                    verdict.expect(*generation >= due, event, || format!("generation {due} had been settled"));
                }
                continue;
            }
            What::Read { freshness: Freshness::Default | Freshness::AtLeast(_), answer: Ok(snapshot), .. } => {
                (snapshot.version, "")
            }
            What::Pinned { prefix, version } => (*version, prefix.as_str()),
            _ => continue,
        };
        let prefixes = settled.groups().filter(|prefix| prefix.starts_with(pinned) || pinned.starts_with(**prefix));
        let mut due: Vec<_> = prefixes.filter_map(|prefix| settled.before(prefix, event.start)).collect();
        due.retain(|(at, target)| is_binding(run, *at, *target, event));
        if !due.is_empty() {
            let missed = due.into_iter().filter(|(_, target)| !timeline.includes(version, *target));
            let missed = missed.min_by_key(|(at, _)| *at).map(|(at, target)| format!("{target} at {}", seconds(at)));
            verdict.expect(missed.is_none(), event, || {
                format!("{version} was still in use after the settle of {}", missed.unwrap_or_default())
            });
        }
    }
    claims.into_values().for_each(|holders| check_claim(run, holders, verdict));
}

/// Whether a settle that returned at this time promises anything about `event`.
fn is_binding(run: &Run, returned: Nanos, target: Version, event: &Event) -> bool {
    let lease_ago = event.start.saturating_sub(run.settings(event).lease);
    returned < event.start
        && !run.timeline.is_discarded(target, event.end)
        && !run.timeline.was_restored(lease_ago, returned)
}

/// A key whose local state is neither that at `target` nor a later one.
fn unreconciled(
    run: &Run,
    prefix: &str,
    under: &str,
    entries: &[(String, Version)],
    target: Version,
) -> Option<String> {
    let timeline = &run.timeline;
    let is_behind = |key: &&str| {
        let due = timeline.last_write(key, target).and_then(|(version, value)| value.map(|_| version));
        match entries.iter().find(|(local, _)| local == key) {
            Some((_, local)) => Some(*local) != due && !timeline.includes(*local, target),
            None => due.is_some() && !timeline.is_deleted_after(key, target),
        }
    };
    timeline
        .keys(&Scope::Prefix(prefix.to_owned()))
        .filter(|key| key.starts_with(under))
        .find(is_behind)
        .map(Into::into)
}

fn check_claim(run: &Run, mut holders: Vec<&Event>, verdict: &mut Verdict) {
    holders.sort_by_key(|holder| holder.start);
    let mut longest: Option<&Event> = None;
    for holder in holders {
        if let Some(earlier) = longest {
            let shared_until = earlier.end.min(holder.end);
            let lease = run.settings(earlier).lease.max(run.settings(holder).lease);
            let is_excused = run.timeline.was_restored(shared_until.saturating_sub(lease), holder.start);
            verdict.expect(earlier.end < holder.start || is_excused, holder, || format!("it shared with: {earlier}"));
        }
        longest = longest.filter(|earlier| earlier.end > holder.end).or(Some(holder));
    }
}
