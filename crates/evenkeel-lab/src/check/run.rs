//! A history, indexed for the questions that several checkers ask.

use evenkeel::Version;
use foldhash::{HashMap, HashMapExt};

use super::timeline::Timeline;
use crate::history::{Event, Freshness, History, Nanos, NodeId, Scope, Snapshot, What};

pub(super) struct Run<'a> {
    /// In order of their ends.
    pub(super) events: Vec<&'a Event>,
    pub(super) timeline: Timeline<'a>,
    settings: HashMap<NodeId, Settings>,
    /// Each calm stretch, with its slack.
    calms: Vec<(&'a Event, Nanos)>,
    floors: Vec<(Nanos, u64)>,
}

/// All zero for the store, which may not lag at all.
#[derive(Clone, Copy, Default)]
pub(super) struct Settings {
    pub(super) lease: Nanos,
    pub(super) poll: Nanos,
}

impl<'a> Run<'a> {
    pub(super) fn new(history: &'a History) -> Self {
        let mut events: Vec<_> = history.events.iter().collect();
        events.sort_by_key(|event| event.end);
        let (mut settings, mut calms, mut floors) = (HashMap::new(), Vec::new(), Vec::new());
        for event in &events {
            match (&event.what, event.node) {
                (&What::Started { lease, poll }, Some(node)) => drop(settings.insert(node, Settings { lease, poll })),
                (&What::Calm { slack }, _) => calms.push((*event, slack)),
                (&What::Floor { revision }, _) => floors.push((event.end, revision)),
                _ => {}
            }
        }
        Self { timeline: Timeline::new(&events), events, settings, calms, floors }
    }

    pub(super) fn settings(&self, event: &Event) -> Settings {
        event.node.and_then(|node| self.settings.get(&node)).copied().unwrap_or_default()
    }

    /// The reads that were answered.
    pub(super) fn snapshots(&self) -> impl Iterator<Item = (&'a Event, Freshness, &'a Scope, &'a Snapshot)> {
        self.events.iter().filter_map(|event| match &event.what {
            What::Read { freshness, scope, answer: Ok(snapshot) } => Some((*event, *freshness, scope, snapshot)),
            _ => None,
        })
    }

    /// How old a commit may be, and still be missed by this read.
    pub(super) fn allowed_age(&self, event: &Event, freshness: Freshness) -> Option<Nanos> {
        match freshness {
            Freshness::Default | Freshness::AtLeast(_) => Some(self.settings(event).lease),
            Freshness::MaxAge(age) => Some(age),
            Freshness::Latest => Some(0),
            Freshness::Any => None,
        }
    }

    /// For how long, at least, `version` had not been the head when `event` began.
    pub(super) fn age(&self, version: Version, event: &Event) -> Nanos {
        event.start.saturating_sub(self.timeline.head_until(version, event.end))
    }

    /// The slack of the calm that lasted all this time, if one did.
    pub(super) fn calm(&self, from: Nanos, to: Nanos) -> Option<Nanos> {
        let (calm, slack) = self.calms.get(self.calms.partition_point(|(calm, _)| calm.end < to))?;
        (calm.start <= from).then_some(*slack)
    }

    /// The highest that the floor was in this time.
    pub(super) fn floor(&self, from: Nanos, to: Nanos) -> u64 {
        let first = self.floors.partition_point(|(at, _)| *at <= from).saturating_sub(1);
        self.floors[first..].iter().take_while(|(at, _)| *at <= to).map(|(_, floor)| *floor).max().unwrap_or(0)
    }
}

/// For each group, the newest version that had been seen by any time. One that a restore discarded makes way.
pub(super) struct HighWater<K>(HashMap<K, Vec<(Nanos, Version)>>);

impl<K: std::hash::Hash + Eq> HighWater<K> {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    /// Calls come in order of time.
    pub(super) fn raise(&mut self, timeline: &Timeline, group: K, at: Nanos, version: Version) {
        let marks = self.0.entry(group).or_default();
        if marks.last().is_none_or(|(_, high)| timeline.place(*high) < timeline.place(version))
            || marks.last().is_some_and(|(_, high)| *high != version && timeline.is_discarded(*high, at))
        {
            marks.push((at, version));
        }
    }

    pub(super) fn before(&self, group: &K, time: Nanos) -> Option<(Nanos, Version)> {
        let marks = self.0.get(group)?;
        marks[..marks.partition_point(|(at, _)| *at < time)].last().copied()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }
}

pub(super) fn seconds(time: Nanos) -> String {
    format!("{:.3}s", std::time::Duration::from_nanos(time).as_secs_f64())
}
