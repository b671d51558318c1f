//! Many servers, and changes that come faster than hints may be sent.

mod alone;
mod rivals;
mod servers;
mod trial;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until};

pub use self::alone::Outcome;
use self::trial::{Figures, Trial};
use super::bare::has_messages;
use super::catalog::ENTRIES;
use super::meter::Delivery;
use super::report::{Limit, Report};
use crate::{Database, Kind};

/// Counting goes on this long after the last change, whose hint may be waiting for a token.
const AFTERMATH: Duration = Duration::from_millis(1500);
/// How many elements the changes fall on, unless they are spread.
const HOT_ELEMENTS: usize = 20;

/// The size of a storm. The changes are evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Storm {
    /// Servers, each with its own connections.
    pub nodes: usize,
    /// Entries in the catalog.
    pub entries: usize,
    /// Changes, of one entry each.
    pub changes: usize,
    /// The time over which they are spread.
    pub duration: Duration,
}

impl Storm {
    /// The storm that the documented figures are for.
    pub const FULL: Self = Self { nodes: 10, entries: ENTRIES, changes: 1000, duration: Duration::from_secs(60) };
    /// Short, and still far more changes than there are tokens.
    pub const QUICK: Self = Self { nodes: 10, entries: 500, changes: 100, duration: Duration::from_secs(4) };

    /// The full storm's catalog and rate of changes, for a shorter time.
    pub(super) fn lasting(seconds: u64) -> Self {
        let changes = Self::FULL.changes * seconds as usize / Self::FULL.duration.as_secs() as usize;
        Self { changes, duration: Duration::from_secs(seconds), ..Self::FULL }
    }

    async fn wait_for_turn(&self, start: Instant, change: usize) {
        sleep_until(start + self.duration.mul_f64(change as f64 / self.changes as f64)).await;
    }
}

impl fmt::Display for Storm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, entries, changes, duration } = self;
        write!(f, "{nodes} servers, {entries} elements, {changes} changes in {duration:?}")
    }
}

/// A full bucket of 12, one token every 600 ms, and 9 for writers that spend the last token together.
fn allowed_hints(duration: Duration) -> u64 {
    12 + duration.as_millis() as u64 / 600 + 9
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
enum Contender {
    Evenkeel,
    Broadcast,
    ThreeRules,
    PollAndReload,
    CheckPerRequest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    Delivered,
    Lost,
    Spread,
    Doubled,
}

use Case::*;
use Contender::*;

/// The trials of a wave run side by side. Rivals that ask the store on most reads run at most two at a time, or they
/// would starve each other.
const FULL_WAVES: &[&[(Contender, Case)]] = &[
    &[
        (Evenkeel, Delivered),
        (Evenkeel, Lost),
        (Evenkeel, Spread),
        (Evenkeel, Doubled),
        (PollAndReload, Delivered),
        (Broadcast, Lost),
        (ThreeRules, Delivered),
    ],
    &[(ThreeRules, Lost), (ThreeRules, Spread)],
    &[(Broadcast, Delivered), (Broadcast, Spread)],
    &[(CheckPerRequest, Delivered), (CheckPerRequest, Spread), (PollAndReload, Spread)],
];
const QUICK_WAVES: &[&[(Contender, Case)]] = &[
    &[(Evenkeel, Delivered), (Evenkeel, Doubled), (ThreeRules, Delivered)],
    &[(Broadcast, Delivered), (CheckPerRequest, Delivered), (PollAndReload, Delivered)],
];

pub(super) async fn run(database: &Database, report: &mut Report) -> Result<()> {
    let storm = report.sized(Storm::lasting(14), Storm::FULL);
    let mut results = Vec::new();
    for wave in report.sized(QUICK_WAVES, FULL_WAVES) {
        let trials = wave.iter().filter(|(contender, case)| contender.runs_on(database.kind(), *case));
        // All are ready before any begins, so that no first load falls inside another's storm.
        let ready = try_join_all(trials.map(|&(contender, case)| Trial::prepare(database, storm, contender, case)));
        results.extend(try_join_all(ready.await?.into_iter().map(Trial::run)).await?);
    }
    results.sort_by_key(|figures| figures.contender);
    tabulate(storm, &results, report);
    judge(storm, database.kind(), &results, report)
}

fn tabulate(storm: Storm, results: &[Figures], report: &mut Report) {
    for case in [Delivered, Lost, Spread, Doubled] {
        if !results.iter().any(|figures| figures.case == case) {
            continue;
        }
        report.table(format!("{}; {}", case.size(storm), case.title()), &Figures::COLUMNS);
        for figures in results {
            let needs_no_messages = matches!(figures.contender, PollAndReload | CheckPerRequest);
            if figures.case == case || needs_no_messages && (figures.case, case) == (Delivered, Lost) {
                report.row(figures.contender.name(), &figures.values());
            }
        }
    }
}

fn judge(storm: Storm, store: Kind, results: &[Figures], report: &mut Report) -> Result<()> {
    let find = |contender, case| results.iter().find(|figures| (figures.contender, figures.case) == (contender, case));
    let (ours, doubled) = find(Evenkeel, Delivered).zip(find(Evenkeel, Doubled)).context("a trial is missing")?;
    let all_ours = || results.iter().filter(|figures| figures.contender == Evenkeel);
    let reloads: u64 = all_ours().map(|figures| figures.counts.reloads).sum();
    let delivered = || all_ours().filter(|figures| figures.case != Lost);
    let hints = delivered().map(|figures| figures.counts.messages).fold(0, u64::max);
    let worst_lag = delivered().map(|figures| figures.worst_lag).fold(0.0, f64::max);
    ensure!(hints > 0 || !has_messages(store), "the meters saw no hint");

    let stores = [Kind::Postgres, Kind::Zookeeper, Kind::Pd];
    report.target_on(&stores, "hints", hints as f64, Limit::AtMost(allowed_hints(storm.duration) as f64));
    report.target_on(&stores, "full reloads", reloads as f64, Limit::AtMost(0.0));
    report.target_on(&stores, "worst lag, ms", worst_lag, Limit::AtMost(1200.0));
    if let Some(lost) = find(Evenkeel, Lost) {
        report.target_on(&stores, "worst lag with all hints lost, ms", lost.worst_lag, Limit::AtMost(1500.0));
    }
    let growth = doubled.bystander_requests as f64 / ours.bystander_requests as f64;
    report.target("a bystander's requests, twice the changes / once", growth, Limit::AtMost(1.1));
    if let Some(rival) = find(ThreeRules, Delivered).or(find(ThreeRules, Lost)) {
        let saving = rival.counts.values as f64 / ours.counts.values as f64;
        report.target("values fetched, three rules / evenkeel", saving, Limit::AtLeast(20.0));
    }
    Ok(())
}

impl Contender {
    fn name(self) -> &'static str {
        match self {
            Evenkeel => "evenkeel",
            Broadcast => "broadcast",
            ThreeRules => "three rules",
            PollAndReload => "poll and reload",
            CheckPerRequest => "check per request",
        }
    }

    fn runs_on(self, store: Kind, case: Case) -> bool {
        match (self, case) {
            // The rivals ask the store on most reads, which nobody would do to these hosts.
            _ if store.has_slots() => self == Evenkeel,
            // Its register alone keeps it going, on any store.
            (ThreeRules, Lost) => true,
            (Broadcast | ThreeRules, _) => has_messages(store),
            _ => true,
        }
    }
}

impl Case {
    fn title(self) -> String {
        match self {
            Delivered | Doubled => format!("on {HOT_ELEMENTS} elements, messages delivered"),
            Lost => format!("on {HOT_ELEMENTS} elements, all messages lost"),
            Spread => "on any element, messages delivered".to_owned(),
        }
    }

    fn size(self, storm: Storm) -> Storm {
        if self == Doubled { Storm { changes: 2 * storm.changes, ..storm } } else { storm }
    }

    fn delivery(self) -> Delivery {
        if self == Lost { Delivery::None } else { Delivery::All }
    }
}
