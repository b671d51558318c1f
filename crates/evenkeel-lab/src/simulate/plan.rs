//! What a seed decides before its run begins.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;

use super::faults::Fault;
use super::work::Work;

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) servers: usize,
    /// Some servers have half as long again.
    pub(super) lease: Duration,
    pub(super) poll: Option<Duration>,
    /// `None` for the default, which no run outlasts.
    pub(super) retention: Option<Duration>,
    /// The longest that a healthy link takes, each way.
    pub(super) latency: Duration,
    /// The longest time between one server's operations.
    pub(super) pause: Duration,
    /// How likely each fault of a single message is.
    pub(super) loss: f64,
    pub(super) work: Vec<Work>,
    pub(super) faults: Vec<Fault>,
}

impl Plan {
    /// Each run leaves out many kinds of work and fault, because one that is always there hides the others' races.
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_default_lease = rng.u8(..32) == 0;
        let mut millis = |choices: &[u64]| Duration::from_millis(choices[rng.usize(..choices.len())]);
        let lease = millis(if has_default_lease { &[15_000] } else { &[2000, 2000, 2000, 3000] });
        let poll = Some(millis(&[0, 0, 200, 600, 1500]).min(lease / 3)).filter(|poll| !poll.is_zero());
        let retention = Some(millis(&[0, 0, 0, 0, 300, 3000])).filter(|retention| !retention.is_zero());
        let (latency, pause) = (millis(&[1, 2, 10]), lease.mul_f64(millis(&[100, 200, 400]).as_secs_f64()));
        let mut work = vec![Work::Commit, Work::Read];
        work.extend(Work::ALL.into_iter().filter(|_| rng.u8(..3) > 0));
        let share = rng.f64() * 0.7;
        let faults = Fault::ALL.into_iter().filter(|_| rng.f64() < share).collect();
        Self { servers: rng.usize(1..=5), lease, poll, retention, latency, pause, loss: rng.f64() * 0.15, work, faults }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { servers, lease, poll, retention, work, faults, .. } = self;
        writeln!(f, "{servers} servers, lease {lease:?}, poll {poll:?}, retention {retention:?}")?;
        writeln!(f, "work: {work:?}\nfaults: {faults:?}")
    }
}
