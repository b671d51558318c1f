//! A count that rewrites itself on a terminal, and prints nothing anywhere else.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Progress {
    verb: &'static str,
    total: Option<u64>,
    done: u64,
    /// `None` if nothing is shown.
    due: Option<Instant>,
}

impl Progress {
    pub fn new(verb: &'static str, total: Option<u64>) -> Self {
        Self { verb, total, done: 0, due: io::stderr().is_terminal().then(Instant::now) }
    }

    /// For when the terminal is showing the data itself.
    pub fn hide_if(mut self, is_hidden: bool) -> Self {
        self.due.take_if(|_| is_hidden);
        self
    }

    pub fn done(&self) -> u64 {
        self.done
    }

    pub fn add(&mut self, entries: u64) {
        self.done += entries;
        if self.due.is_some_and(|due| due <= Instant::now()) {
            self.due = Some(Instant::now() + INTERVAL);
            let of = self.total.map(|total| format!(" of {total}")).unwrap_or_default();
            let _ = write!(io::stderr(), "{CLEAR_LINE}{} {}{of} entries", self.verb, self.done);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.due.is_some() {
            let _ = write!(io::stderr(), "{CLEAR_LINE}");
        }
    }
}
