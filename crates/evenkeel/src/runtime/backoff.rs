use std::time::Duration;

/// Delays that double up to a cap. Each is drawn from the upper half of its span, so that nodes which failed together
/// come back spread out.
#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    first: Duration,
    cap: Duration,
    failures: u32,
}

impl Backoff {
    pub(crate) const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap, failures: 0 }
    }

    /// The delay when there have been this many failures before. `jitter` is a fraction from 0 to 1.
    pub(crate) fn after(&self, failures: u32, jitter: f64) -> Duration {
        let half = self.first.saturating_mul(2u32.saturating_pow(failures)).min(self.cap) / 2;
        half + half.mul_f64(jitter)
    }

    pub(crate) fn next(&mut self, jitter: f64) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.after(self.failures - 1, jitter)
    }

    pub(crate) fn reset(&mut self) {
        self.failures = 0;
    }
}
