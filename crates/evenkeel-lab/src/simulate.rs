//! Whole clusters of the shipped node code, on simulated time, over the memory store or a log of slots, behind a faulty link.
//!
//! A seed picks the cluster, its work and its faults. Then all heals, and the [checkers](crate::check) judge the
//! history. One run has one thread and no other source of time or chance, so a seed always gives the same history.

mod faults;
mod link;
mod machine;
mod outside;
mod plan;
mod script;
mod server;
mod slots;
mod work;
mod world;

use std::cell::Cell;
use std::fmt;
use std::hash::BuildHasher;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::quality::FixedState;
use parking_lot::Mutex;

use crate::check::{Guarantee, Report, check};
use crate::history::{Event, History, What};

/// The most events that a trace shows.
const TRACE_LENGTH: usize = 30;

#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// The first run's seed. Each later run takes the next number
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// How many runs to make
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    pub runs: u64,
    /// Runs on a log of slots, over a host with the faults of PD
    #[arg(long)]
    pub slots: bool,
    /// Runs only this guarantee's checker
    #[arg(long, value_name = "GUARANTEE")]
    pub only: Option<Guarantee>,
    /// Saves the history of a run that fails, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
}

/// The totals of runs that passed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub runs: u64,
    pub operations: u64,
    pub faults: u64,
    /// A sum of hashes, so that it does not depend on the order in which the runs ended.
    pub digest: u64,
    /// For each of [`Guarantee::ALL`].
    pub evidence: [u64; 8],
}

#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    pub slots: bool,
    pub report: Report,
    pub history: History,
}

/// `evenkeel-lab simulate`.
pub fn command(options: &Options) -> ExitCode {
    match simulate(options) {
        Ok(summary) => {
            let checked = Guarantee::ALL.into_iter().zip(summary.evidence).filter(|(_, evidence)| *evidence > 0);
            checked.for_each(|(guarantee, count)| println!("{:17}holds in {count} observations", guarantee.name()));
            println!("{summary}");
            ExitCode::SUCCESS
        }
        Err(failure) => {
            println!("{failure}");
            if let Some(Err(error)) = options.save.as_ref().map(|path| failure.history.save(path)) {
                eprintln!("the history was not saved: {error:#}");
            }
            ExitCode::FAILURE
        }
    }
}

/// Spreads the runs over the cores. The failure is that of the first seed that fails.
pub fn simulate(options: &Options) -> Result<Summary, Box<Failure>> {
    let guarantees = Guarantee::ALL.into_iter().filter(|guarantee| options.only.is_none_or(|only| only == *guarantee));
    let needs: Vec<_> = guarantees.map(|guarantee| (guarantee, script::LEAST_EVIDENCE)).collect();
    let (next, summary, failures) = (AtomicU64::new(0), Mutex::new(Summary::default()), Mutex::new(Vec::new()));
    let work = || {
        while failures.lock().is_empty()
            && let index = next.fetch_add(1, Ordering::Relaxed)
            && index < options.runs
        {
            let seed = options.seed.wrapping_add(index);
            let history = run_on(seed, options.slots);
            let report = check(&history, &needs);
            if report.passed() {
                summary.lock().add(&history, &report);
            } else {
                failures.lock().push((index, Failure { seed, slots: options.slots, report, history }));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(work);
        }
    });
    match failures.into_inner().into_iter().min_by_key(|(index, _)| *index) {
        Some((_, failure)) => Err(Box::new(failure)),
        None => Ok(summary.into_inner()),
    }
}

/// One run's history. A panic in any task fails the run, and is passed on with its seed.
pub fn run(seed: u64) -> History {
    run_on(seed, false)
}

fn run_on(seed: u64, has_slots: bool) -> History {
    let panics_before = panics_on_this_thread();
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.expect("a runtime with no I/O always builds").block_on(script::play(plan::Plan::new(seed, has_slots)))
    };
    match std::panic::catch_unwind(run) {
        Ok(history) if panics_on_this_thread() == panics_before => history,
        _ => panic!("seed {seed} panicked"),
    }
}

/// Counted in a hook, since a task that nobody joins, or that a node supervises, would hide its panic.
fn panics_on_this_thread() -> u64 {
    thread_local!(static PANICS: Cell<u64> = const { Cell::new(0) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            report(panic);
        }));
    });
    PANICS.get()
}

impl Summary {
    fn add(&mut self, history: &History, report: &Report) {
        self.runs += 1;
        self.digest = self.digest.wrapping_add(FixedState::with_seed(0).hash_one(history));
        for Event { what, .. } in &history.events {
            match what {
                What::Fault { .. } => self.faults += 1,
                What::Commit { .. }
                | What::Read { .. }
                | What::Settled { .. }
                | What::Changed { .. }
                | What::Cached { .. } => self.operations += 1,
                _ => {}
            }
        }
        report.verdicts.iter().for_each(|verdict| self.evidence[verdict.guarantee as usize] += verdict.evidence);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { runs, operations, faults, digest, .. } = self;
        write!(f, "{runs} runs passed: {operations} operations, {faults} faults, digest {digest:016x}")
    }
}

impl Failure {
    /// What led up to `last`: the store's own events, and those of the same node.
    fn trace<'a>(&'a self, last: &Event) -> Vec<&'a Event> {
        let matters = |event: &&Event| match event.what {
            What::Stored { .. } | What::Restored { .. } | What::Settled { .. } => true,
            What::Fault { .. } => event.node.is_none() || event.node == last.node,
            What::Counters { .. } | What::Planned { .. } => false,
            _ => event.node == last.node,
        };
        let mut trace: Vec<_> = self.history.events.iter().filter(|e| e.end <= last.end).filter(matters).collect();
        trace.split_off(trace.len().saturating_sub(TRACE_LENGTH))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", plan::Plan::new(self.seed, self.slots), self.report)?;
        let violations = self.report.violated().flat_map(|verdict| &verdict.violations);
        if let Some(first) = violations.min_by_key(|violation| violation.event.end) {
            writeln!(f, "What led to the first violation:")?;
            self.trace(&first.event).iter().try_for_each(|event| writeln!(f, "{event}"))?;
        }
        let slots = if self.slots { " --slots" } else { "" };
        write!(f, "seed {0} failed; repeat it with: evenkeel-lab simulate --seed {0} --runs 1{slots}", self.seed)
    }
}
