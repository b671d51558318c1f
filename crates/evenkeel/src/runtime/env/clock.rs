//! Linux's boot clock, which unlike its monotonic clock runs on while the machine is suspended.
//!
//! It has no coarse form, and a precise reading would double the cost of a read from memory. The coarse wall clock is
//! cheap, and changes at each tick of the kernel and at a resume. So the boot clock is read once for each such change.
//! The wall clock's value is never used, and it may be set to anything.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::time::{ClockId, clock_gettime};

use super::Moment;

static LATEST: Reading = Reading::new();

/// It has its cache lines to itself, since every read from memory loads it.
#[repr(align(128))]
struct Reading {
    tick: AtomicU64,
    /// Taken after the wall clock showed `tick`.
    moment: AtomicU64,
}

pub(super) fn precise() -> Moment {
    Moment(read(ClockId::Boottime))
}

#[inline]
pub(super) fn coarse() -> Moment {
    LATEST.at(read(ClockId::RealtimeCoarse), precise)
}

impl Reading {
    const fn new() -> Self {
        Self { tick: AtomicU64::new(u64::MAX), moment: AtomicU64::new(0) }
    }

    #[inline]
    fn at(&self, tick: u64, precise: fn() -> Moment) -> Moment {
        if self.tick.load(Ordering::Acquire) != tick {
            self.renew(tick, precise);
        }
        Moment(self.moment.load(Ordering::Relaxed))
    }

    #[cold]
    fn renew(&self, tick: u64, precise: fn() -> Moment) {
        self.moment.fetch_max(precise().0, Ordering::Relaxed);
        self.tick.store(tick, Ordering::Release);
    }
}

#[inline]
fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn any_change_of_the_wall_clock_brings_a_new_reading() {
        let reading = Reading::new();
        assert_eq!(reading.at(100, || Moment(1)), Moment(1));
        assert_eq!(reading.at(100, || Moment(2)), Moment(1));
        assert_eq!(reading.at(9000, || Moment(8900)), Moment(8900), "a resume");
        assert_eq!(reading.at(5, || Moment(8901)), Moment(8901), "a step back");
        assert_eq!(reading.at(4, || Moment(8000)), Moment(8901), "a thread that was overtaken");
    }

    /// `unshare --time --boottime 1000` makes a machine look as if it had been suspended.
    #[test]
    fn both_clocks_count_the_time_spent_suspended() {
        let uptime = std::fs::read_to_string("/proc/uptime").unwrap();
        let since_boot = Duration::from_secs_f64(uptime.split(' ').next().unwrap().parse().unwrap());
        let (rough, exact) = (coarse(), precise());
        assert!(Moment::PAST + since_boot <= rough + Duration::from_millis(100) && rough <= exact);
    }
}
