//! One contender in one storm: the same writer, readers and stopwatch for all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::servers::{Server, Servers};
use super::{AFTERMATH, Case, Contender, HOT_ELEMENTS, Storm};
use crate::bench::meter::{Counts, Meter};
use crate::bench::timing::{median, milliseconds_since};
use crate::{Database, Kind, eventually};

/// 500 reads a second on each server, which goes through 5,000 elements every 10 s.
const READ_PERIOD: Duration = Duration::from_millis(20);
const READS_PER_PERIOD: usize = 10;
/// The resolution of the lag.
const LAG_PERIOD: Duration = Duration::from_millis(5);

pub struct Trial {
    storm: Storm,
    contender: Contender,
    case: Case,
    servers: Servers,
    /// On SQLite, a file that no other trial locks.
    _own_database: Option<Database>,
}

pub struct Figures {
    pub contender: Contender,
    pub case: Case,
    pub counts: Counts,
    /// The requests of the first server, which never writes.
    pub bystander_requests: u64,
    pub worst_lag: f64,
    median_lag: f64,
    /// More than the storm's duration, if the writer could not keep up.
    seconds: f64,
    reads: u64,
    stale_reads: u64,
    wrong_servers: usize,
}

/// What the writer has done, and what the servers have shown of it.
#[derive(Default)]
struct Ledger {
    /// Each element's newest edition whose write has returned.
    written: Vec<AtomicUsize>,
    unseen: Mutex<Vec<Unseen>>,
    lags: Mutex<Vec<f64>>,
    reads: AtomicU64,
    stale_reads: AtomicU64,
}

/// A change that one server would still read past.
struct Unseen {
    server: Arc<dyn Server>,
    element: usize,
    edition: usize,
    since: std::time::Instant,
}

impl Trial {
    pub async fn prepare(database: &Database, storm: Storm, contender: Contender, case: Case) -> Result<Self> {
        let own = if database.kind() == Kind::Sqlite { Some(Database::private(Kind::Sqlite).await?) } else { None };
        let servers = Servers::start(own.as_ref().unwrap_or(database), storm, contender, case).await?;
        Ok(Self { storm: case.size(storm), contender, case, servers, _own_database: own })
    }

    pub async fn run(self) -> Result<Figures> {
        let written = (0..self.storm.entries).map(|_| AtomicUsize::new(0)).collect();
        let ledger = Arc::new(Ledger { written, ..Ledger::default() });
        let mut tasks = JoinSet::new();
        tasks.spawn(ledger.clone().keep_timing());
        for (index, server) in self.servers.all.iter().cloned().enumerate() {
            tasks.spawn(ledger.clone().keep_reading(server.clone(), index));
            tasks.spawn(async move { server.follow().await });
        }
        let figures = tokio::select! {
            figures = self.measure(&ledger) => figures,
            Some(ended) = tasks.join_next() => ended?.and_then(|()| bail!("a task ended early")),
        };
        tasks.shutdown().await;
        figures.with_context(|| format!("{} failed, with changes {}", self.contender.name(), self.case.title()))
    }

    async fn measure(&self, ledger: &Ledger) -> Result<Figures> {
        let meters = &self.servers.meters;
        let read_meters = || (meters.iter().map(Meter::counts).sum::<Counts>(), meters[0].counts());
        let (all_before, bystander_before) = read_meters();
        let start = Instant::now();
        self.write(ledger).await?;
        let seconds = start.elapsed().as_secs_f64();
        sleep(AFTERMATH).await;
        let (all, bystander) = read_meters();
        let (reads, stale_reads) = (ledger.reads.load(Relaxed), ledger.stale_reads.load(Relaxed));

        let stored = self.servers.stored().await?;
        ensure!(ledger.written.iter().map(|edition| edition.load(Relaxed)).eq(stored.clone()), "changes were lost");
        // Nothing ever repairs a lost broadcast. That is a finding, and not a fault of the run.
        if (self.contender, self.case) != (Contender::Broadcast, Case::Lost) {
            let is_done = async || ledger.unseen.lock().is_empty() && self.count_wrong(&stored) == 0;
            eventually("every server to equal the store", is_done).await?;
            ensure!(all.values > all_before.values && all.requests > all_before.requests, "the meters saw no traffic");
        }
        let mut lags = ledger.lags.lock().clone();
        lags.extend(ledger.unseen.lock().iter().map(|unseen| milliseconds_since(unseen.since)));
        Ok(Figures {
            contender: self.contender,
            case: self.case,
            counts: all - all_before,
            bystander_requests: (bystander - bystander_before).requests,
            worst_lag: lags.iter().copied().fold(0.0, f64::max),
            median_lag: median(lags),
            seconds,
            reads,
            stale_reads,
            wrong_servers: self.count_wrong(&stored),
        })
    }

    /// One change at a time, so that an element's editions only rise.
    async fn write(&self, ledger: &Ledger) -> Result<()> {
        let elements = if self.case == Case::Spread { self.storm.entries } else { HOT_ELEMENTS };
        let (servers, mut random, start) = (&self.servers.all, fastrand::Rng::with_seed(1), Instant::now());
        for change in 0..self.storm.changes {
            self.storm.wait_for_turn(start, change).await;
            // Writers that took turns would each write too evenly for three rules to gather anything.
            let (writer, element, edition) = (random.usize(1..servers.len()), random.usize(..elements), change + 1);
            servers[writer].write(element, edition).await?;
            let since = std::time::Instant::now();
            ledger.written[element].store(edition, Relaxed);
            let peers = servers.iter().enumerate().filter(|(index, _)| *index != writer);
            ledger.unseen.lock().extend(peers.map(|(_, peer)| Unseen {
                server: peer.clone(),
                element,
                edition,
                since,
            }));
            ledger.note_arrivals();
        }
        Ok(())
    }

    fn count_wrong(&self, stored: &[usize]) -> usize {
        let is_right = |server: &dyn Server| {
            let agrees = |(element, stored)| server.held(element).is_ok_and(|held| held.is_none_or(|it| it == stored));
            stored.iter().copied().enumerate().all(agrees)
        };
        self.servers.all.iter().filter(|server| !is_right(server.as_ref())).count()
    }
}

impl Ledger {
    /// Goes round all elements, in an order of this server's own.
    async fn keep_reading(self: Arc<Self>, server: Arc<dyn Server>, seed: usize) -> Result<()> {
        let mut order: Vec<_> = (0..self.written.len()).collect();
        fastrand::Rng::with_seed(seed as u64).shuffle(&mut order);
        let mut ticks = interval(READ_PERIOD);
        // Readers that caught up in bursts would starve the writer on a busy machine.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            for elements in order.chunks(READS_PER_PERIOD) {
                ticks.tick().await;
                for &element in elements {
                    let written = self.written[element].load(Relaxed);
                    let is_stale = server.read(element).await? < written;
                    self.reads.fetch_add(1, Relaxed);
                    self.stale_reads.fetch_add(is_stale.into(), Relaxed);
                }
            }
        }
    }

    async fn keep_timing(self: Arc<Self>) -> Result<()> {
        loop {
            sleep(LAG_PERIOD).await;
            self.note_arrivals();
        }
    }

    fn note_arrivals(&self) {
        let has_arrived = |change: &mut Unseen| {
            change.server.held(change.element).is_ok_and(|held| held.is_none_or(|held| held >= change.edition))
        };
        let mut unseen = self.unseen.lock();
        self.lags.lock().extend(unseen.extract_if(.., has_arrived).map(|change| milliseconds_since(change.since)));
    }
}

impl Figures {
    pub const COLUMNS: [&str; 11] = [
        "messages",
        "full reloads",
        "requests",
        "a bystander's",
        "values fetched",
        "median lag ms",
        "worst lag ms",
        "reads",
        "stale reads",
        "left wrong",
        "seconds",
    ];

    pub fn values(&self) -> [f64; 11] {
        [
            self.counts.messages as f64,
            self.counts.reloads as f64,
            self.counts.requests as f64,
            self.bystander_requests as f64,
            self.counts.values as f64,
            self.median_lag.round(),
            self.worst_lag.round(),
            self.reads as f64,
            self.stale_reads as f64,
            self.wrong_servers as f64,
            self.seconds,
        ]
    }
}
