//! What a seed decides before its run begins.

use std::fmt;
use std::time::Duration;

use evenkeel::lab::Sizes;
use fastrand::Rng;

use super::faults::Fault;
use super::work::Work;

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) seed: u64,
    /// `None` for a run on the memory store.
    pub(super) slots: Option<Sizes>,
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
    pub(super) fn new(seed: u64, has_slots: bool) -> Self {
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
        let (servers, loss) = (rng.usize(1..=5), rng.f64() * 0.15);
        let plan = Self { seed, slots: None, servers, lease, poll, retention, latency, pause, loss, work, faults };
        if has_slots { plan.on_slots(&mut rng) } else { plan }
    }

    fn on_slots(mut self, rng: &mut Rng) -> Self {
        self.work.retain(|work| *work != Work::Inbox);
        self.faults.retain(|fault| !Fault::OF_TABLES.contains(fault));
        self.faults.extend(Fault::OF_SLOTS.into_iter().filter(|_| rng.bool()));
        // At the smaller size, many commands go in parts.
        let (slot_bytes, checkpoint_slots) = (if rng.bool() { 250 } else { 4000 }, if rng.bool() { 12 } else { 40 });
        // A write takes six requests, and all the members' writes take turns.
        let (loss, latency) = (self.loss / 6.0, self.latency.min(Duration::from_millis(3)));
        Self { slots: Some(Sizes { slot_bytes, part_bytes: 3000, checkpoint_slots }), loss, latency, ..self }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { servers, lease, poll, retention, slots, work, faults, .. } = self;
        writeln!(f, "{servers} servers, lease {lease:?}, poll {poll:?}, retention {retention:?}, slots {slots:?}")?;
        writeln!(f, "work: {work:?}\nfaults: {faults:?}")
    }
}
