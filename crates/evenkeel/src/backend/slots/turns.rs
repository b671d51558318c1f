//! Standing back for other writers. Pure.
//!
//! Whoever wrote the last slot is the first to know where the next is, so a busy process could starve the others' renewals.

use std::time::Duration;

use crate::runtime::Moment;

/// After this many slots in a row it waits for the time of two, which lets in a process that is as near to the host.
const LONGEST_STREAK: u32 = 16;
/// One that is further away needs longer, and gets it less often.
const LONGEST_RUN: Duration = Duration::from_secs(1);
const LONG_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Turns {
    streak: u32,
    /// When this process began to write with no long pause, and when it last wrote.
    run: Option<(Moment, Moment)>,
}

impl Turns {
    pub(super) fn pause_after_slot(&mut self, started: Moment, now: Moment) -> Duration {
        let took = now.since(started);
        let run = self.run.filter(|(_, last)| started.since(*last) < LONG_PAUSE);
        let follows_at_once = run.is_some_and(|(_, last)| started.since(last) < took * 2);
        let (began, streak) =
            (run.map_or(started, |(began, _)| began), if follows_at_once { self.streak + 1 } else { 1 });
        (self.streak, self.run) = (streak % LONGEST_STREAK, Some((began, now)));
        if now.since(began) >= LONGEST_RUN {
            *self = Self::default();
            return LONG_PAUSE;
        }
        if streak == LONGEST_STREAK { (took * 2).min(LONG_PAUSE / 2) } else { Duration::ZERO }
    }

    pub(super) fn lost_slot(&mut self) {
        self.streak = 0;
    }
}
