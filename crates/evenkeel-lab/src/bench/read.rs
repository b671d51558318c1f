//! What a read from memory costs, beside the cheapest lookup that there is.

use std::collections::HashMap;
use std::fmt;
use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use evenkeel::{Node, Store};

use super::{key, seed, value};

const KEYS: usize = 5000;
const THREADS: [usize; 2] = [1, 2];
/// The most that a default read may cost, in lookups in the plain map.
const TARGET: f64 = 3.0;

/// One row for each number of threads.
#[derive(Debug)]
pub struct Outcome(pub Vec<Row>);

/// Median nanoseconds per read, on each thread.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Threads that read at once.
    pub threads: usize,
    /// A `HashMap` with foldhash, which nothing can change.
    pub plain_map: f64,
    /// [`Node::snapshot`] with its freshness check, and then `get`.
    pub default_read: f64,
}

/// Times both on the same keys, in the same random order.
pub async fn run(quick: bool) -> Result<Outcome> {
    let store = Store::open("memory:").await?;
    seed(&store, KEYS).await?;
    let node = Node::builder(store).start().await?;
    let map: HashMap<_, _, foldhash::fast::RandomState> =
        (0..KEYS).map(|number| (key(number), value(number, 0).into_bytes())).collect();
    let mut keys: Vec<_> = (0..KEYS).map(key).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let (samples, passes) = if quick { (3, 4) } else { (31, 200) };

    let measure = move |threads| {
        let (mut plain_map, mut default_read) = (Vec::new(), Vec::new());
        // In turns, so that a noisy moment falls on both.
        for _ in 0..samples {
            plain_map.push(sample(threads, passes, &keys, |key| map.get(key).map(Vec::len))?);
            let read = |key: &str| node.snapshot().ok()?.get(key).map(|entry| entry.value().len());
            default_read.push(sample(threads, passes, &keys, read)?);
        }
        Ok(Row { threads, plain_map: median(plain_map), default_read: median(default_read) })
    };
    // Off the runtime, where the node goes on polling as it would in a server.
    tokio::task::spawn_blocking(move || THREADS.into_iter().map(measure).collect::<Result<_>>().map(Outcome)).await?
}

impl Outcome {
    /// Fails if a default read costs more than three lookups in the plain map.
    pub fn check(&self) -> Result<()> {
        for row in &self.0 {
            let (ratio, threads) = (row.ratio(), row.threads);
            ensure!(ratio <= TARGET, "a read costs {ratio:.2} lookups on {threads} threads; the target is {TARGET}");
        }
        Ok(())
    }
}

impl Row {
    fn ratio(&self) -> f64 {
        self.default_read / self.plain_map
    }
}

/// Nanoseconds per read on the slowest thread. `read` gives the value's length, and must find every key.
fn sample(threads: usize, passes: usize, keys: &[String], read: impl Fn(&str) -> Option<usize> + Sync) -> Result<f64> {
    let together = Barrier::new(threads);
    let time = |thread: usize| {
        // Threads start at different keys, as unrelated requests would.
        let (last, first) = keys.split_at(thread * keys.len() / threads);
        together.wait();
        let start = Instant::now();
        for key in (0..passes).flat_map(|_| [first, last]).flatten() {
            black_box(read(black_box(key))?);
        }
        Some(start.elapsed().as_nanos() as f64 / (passes * keys.len()) as f64)
    };
    let slowest = std::thread::scope(|scope| {
        let readers: Vec<_> = (0..threads).map(|thread| scope.spawn(move || time(thread))).collect();
        readers.into_iter().try_fold(0.0, |slowest, reader| Some(reader.join().ok()??.max(slowest)))
    });
    slowest.context("a read failed or found nothing")
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Read of one of {KEYS} keys, median ns\nthreads  plain map  default read  ratio")?;
        for row @ Row { threads, plain_map, default_read } in &self.0 {
            write!(f, "\n{threads:>7}  {plain_map:>9.1}  {default_read:>12.1}  {:>5.2}", row.ratio())?;
        }
        Ok(())
    }
}
