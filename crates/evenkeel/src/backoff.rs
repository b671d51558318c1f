use std::time::Duration;

use crate::env::Env;

/// Delays that double up to a cap. Each is drawn from the upper half of its span, so that nodes which failed together
/// come back spread out.
#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    first: Duration,
    cap: Duration,
    span: Duration,
}

impl Backoff {
    pub(crate) const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap, span: first }
    }

    pub(crate) fn next(&mut self, env: &Env) -> Duration {
        let half = self.span.min(self.cap) / 2;
        self.span = self.span.saturating_mul(2).min(self.cap);
        half + env.jitter(half)
    }

    pub(crate) fn reset(&mut self) {
        self.span = self.first;
    }
}
