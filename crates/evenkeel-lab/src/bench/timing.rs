//! Clocks and statistics.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Context, Result};

/// Measures each of `N` contenders once in every round, and returns their medians.
///
/// The first to go changes from round to round, so that neither a noisy moment nor a warm one favours any.
pub async fn alternate<const N: usize>(
    rounds: usize,
    mut measure: impl AsyncFnMut(usize) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds {
        for contender in (0..N).map(|turn| (round + turn) % N) {
            samples[contender].push(measure(contender).await?);
        }
    }
    Ok(samples.map(median))
}

/// Zero if there are no samples.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(0.0)
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

/// The loop that times every kind of read from memory. It is compiled anew for each.
pub struct Lookups<'a> {
    pub threads: usize,
    pub passes: usize,
    pub keys: &'a [String],
}

impl Lookups<'_> {
    /// Nanoseconds per read on the slowest thread. `read` gives the value's length, and must find every key.
    pub fn time(&self, read: impl Fn(&str) -> Option<usize> + Sync) -> Result<f64> {
        let Self { threads, passes, keys } = *self;
        let together = Barrier::new(threads);
        let time = |thread: usize| {
            // Threads start at different keys, as unrelated requests would.
            let (last, first) = keys.split_at(thread * keys.len() / threads);
            together.wait();
            let start = Instant::now();
            for part in (0..passes).flat_map(|_| [first, last]) {
                for key in part {
                    black_box(read(black_box(key))?);
                }
            }
            Some(start.elapsed().as_nanos() as f64 / (passes * keys.len()) as f64)
        };
        // The runtime's own threads go on working meanwhile, as they would in a server.
        let slowest = std::thread::scope(|scope| {
            let readers: Vec<_> = (0..threads).map(|thread| scope.spawn(move || time(thread))).collect();
            let times: Vec<_> = readers.into_iter().map(|reader| reader.join().ok()?).collect();
            times.into_iter().try_fold(0.0, |slowest, time| Some(time?.max(slowest)))
        });
        slowest.context("a read failed or found nothing")
    }
}
